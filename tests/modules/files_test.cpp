// Mapped files, whole-file writes, and .npy files.
#include "sinter/graph/types/files/mapped_file.hpp"
#include "sinter/graph/types/files/write_file.hpp"
#include "sinter/modules/weights/npy.hpp"
#include "sinter/tests/modules/file_size_limit.hpp"
#include "sinter/tests/modules/fixtures.hpp"

using namespace sinter;
using namespace sinter::test;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

std::string contents(const fs::path& path) { return std::string(MappedFile(path).text()); }

std::string npy_file(const std::string& header, const std::string& data, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + data;
}

std::string header(const std::string& dtype, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + dtype + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

Tensor load_npy(const std::string& bytes) { return npy::load(ScratchFolder().write("a.npy", bytes)); }

}  // namespace

TEST_CASE("a mapped file may be empty, but not missing or a directory") {
  const ScratchFolder folder;
  CHECK(MappedFile(folder.write("empty", "")).bytes().empty());
  check_error(ErrorCode::io, {"absent", "No such file"}, [&] { contents(folder.path() / "absent"); });
  check_error(ErrorCode::io, {"is a directory"}, [&] { contents(folder.path()); });
}

TEST_CASE("copying out of a mapped file crosses its release steps and leaves it readable") {
  std::string bytes(5'000'000, '\0');
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251);
  const ScratchFolder folder;
  const MappedFile file(folder.write("large", bytes));
  std::string copy(bytes.size() - 7, '\0');
  file.copy_out(file.text().substr(7), reinterpret_cast<std::byte*>(copy.data()));
  CHECK((copy == bytes.substr(7)));
  CHECK((file.text() == bytes));
}

TEST_CASE("write_file replaces a file, keeping its mode and the links to it") {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old and longer");
  fs::permissions(file, fs::perms::owner_all);
  fs::create_symlink("file", folder.path() / "link");
  write_file(folder.path() / "link", {"ne", "w"});
  CHECK(contents(file) == "new");
  CHECK(fs::is_symlink(folder.path() / "link"));
  CHECK(fs::status(file).permissions() == fs::perms::owner_all);
  check_error(ErrorCode::io, {"absent", "No such file"}, [&] { folder.write("absent/file", "x"); });
  check_error(ErrorCode::io, {"directory"}, [&] { write_file(folder.path(), "x"); });
}

TEST_CASE("a write that fails midway leaves the old file and nothing else") {
  const ScratchFolder folder;
  const fs::path file = folder.write("file", "old");
  check_error(ErrorCode::io, {"too large"}, [&] {
    const FileSizeLimit limit(8);
    write_file(file, std::string(100, 'x'));
  });
  CHECK(contents(file) == "old");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
}

TEST_CASE("npy::save writes what NumPy does") {
  const ScratchFolder folder;
  npy::save(folder.path() / "a.npy", Tensor::of<std::int16_t>({2}, {1, -2}));
  std::string padded = header("'<i2'", "(2,)");
  padded.resize(117, ' ');
  CHECK(contents(folder.path() / "a.npy") == npy_file(padded + "\n", "\1\0\xFE\xFF"s));
}

TEST_CASE("every dtype and rank survives a .npy file, but bf16 is refused") {
  const ScratchFolder folder;
  const fs::path path = folder.path() / "a.npy";
  check_error(ErrorCode::unsupported, {"bf16"}, [&] { npy::save(path, Tensor(DType::bf16, {1})); });
  CHECK_FALSE(fs::exists(path));
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::bf16) continue;
    for (const Tensor& tensor : {floats({}, {3}), floats({2, 0}, {}), floats({2, 1, 2}, {0, 1, 2, 100})}) {
      npy::save(path, tensor.cast(dtype));
      CHECK(npy::load(path) == tensor.cast(dtype));
    }
  }
}

TEST_CASE("npy::load reads each version, byte order and element order") {
  for (const char version : {1, 2, 3})
    CHECK(load_npy(npy_file(header("'>f4'", "()"), "\x3F\xC0\0\0"s, version)) == floats({}, {1.5}));
  CHECK(load_npy(npy_file(header("'|u1'", "(2, 3)", "True"), "\1\2\3\4\5\6")) ==
        Tensor::of<std::uint8_t>({2, 3}, {1, 3, 5, 2, 4, 6}));
  CHECK(load_npy(npy_file(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\7"s)) ==
        booleans({2}, {false, true}));
}

TEST_CASE("npy::load reads wide elements of three axes, in Fortran order and big-endian at once") {
  std::string data;
  for (char i = 0; i < 12; ++i) data += std::string(7, '\0') + i;
  for (const char version : {1, 2, 3}) {
    CHECK(load_npy(npy_file(header("'>i8'", "(2, 3, 2)", "True"), data, version)) ==
          integers({2, 3, 2}, {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}));
  }
}

TEST_CASE("a bad .npy file is named with its fault") {
  const auto check = [](const std::string& bytes, const std::string& phrase,
                        ErrorCode code = ErrorCode::invalid_file) {
    check_error(code, {phrase, "a.npy"}, [&] { load_npy(bytes); });
  };
  const std::string good = npy_file(header("'<i2'", "(2,)"), "abcd");
  check("", "empty");
  for (std::size_t length = 1; length < good.size(); ++length) check(good.substr(0, length), "truncated");
  check(good + "e", "too long");
  check("1,2,3\n", "not a .npy file");
  check("PK\3\4", "zip");
  check(npy_file("{}", "", 4), "version 4");
  check(npy_file("{'descr': '<f4'}", ""), "lacks");
  check(npy_file("{'descr': '<f4", ""), "damaged");
  check(npy_file(header("'<f4'", "(-1,)"), ""), "damaged");
  check(npy_file(header("'<f4'", "(99999999999999999999,)"), ""), "damaged");
  check(npy_file(header("'<f4'", "(4294967296, 4294967296)"), ""), "overflows");
  check(npy_file(header("'<f4'", "(1000000000000,)"), ""), "truncated");
  check(npy_file(header("'<c8'", "()"), "12345678"), "<c8", ErrorCode::unsupported);
  check(npy_file(header("[('a', '<f4')]", "()"), "1234"), "structured", ErrorCode::unsupported);
}
