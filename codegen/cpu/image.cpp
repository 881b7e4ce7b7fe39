// A kernel refers only to its own constants, and only relative to the program counter. So linking is laying
// the sections end to end and filling in those distances.
#include "sinter/codegen/cpu/image.hpp"

#include <cstring>
#include <utility>

#include <elf.h>

#include "sinter/graph/types/format.hpp"
#include "sinter/graph/types/memory.hpp"

namespace sinter::cpu {
namespace {

[[noreturn]] void refuse(std::string_view problem) {
  fail(ErrorCode::internal, "cannot link a kernel: {}", problem);
}

template <typename T>
T read(std::string_view bytes, std::size_t offset) {
  if (offset + sizeof(T) > bytes.size()) refuse("its object file is cut short");
  T value{};
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// The 32 bits at `place`, once they refer to `target`.
std::uint32_t relocate(std::uint32_t type, std::uint32_t word, std::int64_t place, std::int64_t target) {
#if defined(__aarch64__)
  const auto low_bits = [&](int scale) { return word | (target & 0xfff) >> scale << 10; };
  const std::int64_t pages = (target >> 12) - (place >> 12);
  switch (type) {
    case R_AARCH64_PREL32: return target - place;
    case R_AARCH64_ADR_PREL_PG_HI21: return word | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return low_bits(0);
    case R_AARCH64_LDST16_ABS_LO12_NC: return low_bits(1);
    case R_AARCH64_LDST32_ABS_LO12_NC: return low_bits(2);
    case R_AARCH64_LDST64_ABS_LO12_NC: return low_bits(3);
    case R_AARCH64_LDST128_ABS_LO12_NC: return low_bits(4);
    default: break;
  }
#else
  if (type == R_X86_64_PC32 || type == R_X86_64_PLT32) return word + (target - place);
#endif
  refuse(fmt::format("it has a relocation of type {}", type));
}

class ObjectLinker {
 public:
  ObjectLinker(std::string_view object, std::string& image) : object_(object), image_(image) {
    const auto header = read<Elf64_Ehdr>(object, 0);
    for (std::size_t i = 0; i < header.e_shnum; ++i)
      sections_.push_back(read<Elf64_Shdr>(object, header.e_shoff + i * sizeof(Elf64_Shdr)));
    section_names_ = contents(sections_.at(header.e_shstrndx));
  }

  // Appends the object to the image, and returns where its function starts.
  std::uint64_t link() {
    for (const Elf64_Shdr& section : sections_) places_.push_back(place(section));
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) symbols_ = table<Elf64_Sym>(section);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != SHT_RELA || !places_.at(section.sh_info)) continue;
      for (const Elf64_Rela& relocation : table<Elf64_Rela>(section))
        apply(relocation, *places_[section.sh_info]);
    }
    for (const Elf64_Sym& symbol : symbols_) {
      if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)) return address(symbol);
    }
    refuse("it has no function");
  }

 private:
  std::string_view contents(const Elf64_Shdr& section) const {
    return object_.substr(section.sh_offset, section.sh_size);
  }

  template <typename T>
  std::vector<T> table(const Elf64_Shdr& section) const {
    std::vector<T> rows(section.sh_size / sizeof(T));
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = read<T>(contents(section), i * sizeof(T));
    return rows;
  }

  // No exception passes through a kernel, so its unwinding tables stay behind.
  std::optional<std::int64_t> place(const Elf64_Shdr& section) {
    if ((section.sh_flags & SHF_ALLOC) == 0 ||
        section_names_.substr(section.sh_name).starts_with(".eh_frame"))
      return std::nullopt;
    if ((section.sh_flags & SHF_WRITE) != 0 && section.sh_size > 0) refuse("it has writable data");
    const std::int64_t start = round_up(std::ssize(image_), std::max<std::int64_t>(section.sh_addralign, 1));
    image_.resize(start);
    image_ += contents(section);
    return start;
  }

  std::int64_t address(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx >= places_.size() || !places_[symbol.st_shndx])
      refuse("it refers to a symbol outside itself");
    return *places_[symbol.st_shndx] + static_cast<std::int64_t>(symbol.st_value);
  }

  void apply(const Elf64_Rela& relocation, std::int64_t section_start) {
    const std::int64_t at = section_start + static_cast<std::int64_t>(relocation.r_offset);
    const std::int64_t target = address(symbols_.at(ELF64_R_SYM(relocation.r_info))) + relocation.r_addend;
    const std::uint32_t word =
        relocate(ELF64_R_TYPE(relocation.r_info), read<std::uint32_t>(image_, at), at, target);
    std::memcpy(&image_[at], &word, sizeof word);
  }

  std::string_view object_;
  std::string& image_;
  std::vector<Elf64_Shdr> sections_;
  std::string_view section_names_;
  std::vector<std::optional<std::int64_t>> places_;  // of each section, in the image
  std::vector<Elf64_Sym> symbols_;
};

}  // namespace

Image link_image(std::span<const std::string> objects) {
  Image image;
  for (const std::string& object : objects) image.entries.push_back(ObjectLinker(object, image.bytes).link());
  if (!std::in_range<std::int32_t>(image.bytes.size())) refuse("the code is over 2 GiB");
  return image;
}

}  // namespace sinter::cpu
