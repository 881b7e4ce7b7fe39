#include "sinter/codegen/kernel/sort.hpp"

#include <bit>

#include "sinter/codegen/kernel/arithmetic.hpp"

namespace sinter::kernel {
namespace {

// Keys that a thread of a shared merge takes at once: about as many as the steps of its search for them.
constexpr int segment_length = 8;

int passes_for(std::int64_t length) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<std::int64_t>(length, 1) - 1)));
}

// How often runs of one key must double to cover `length`.
Dim count_passes(Builder& k, const Dim& length) {
  const int most = passes_for(length.bounds().high);
  if (length.is_static()) return most;
  const Variable count = k.variable(k.index(0));
  k.for_each(most, [&](const Dim& pass) {
    const Value needed = (k.index(1) << k.index(pass)) < k.index(length);
    count.set(count.get() + convert(needed, DType::i64));
  });
  return k.as_index(count.get(), most + 1);
}

}  // namespace

SortedLines::SortedLines(Builder& k, SortMethod method, DType key, const Dim& lines, Dim length, Dim kept)
    : k_(k),
      method_(method),
      length_(std::move(length)),
      kept_(std::move(kept)),
      passes_(method == SortMethod::insertion ? 0 : count_passes(k, length_)),
      keys_(k.scratch(key, 2 * lines * length_)),
      origins_(k.scratch(DType::i64, 2 * lines * length_)) {}

Dim SortedLines::side_of(const Dim& line, const Dim& passes_left) const {
  return (2 * line + passes_left % 2) * length_;
}

void SortedLines::write(const Dim& slot, Value key, Value origin, const Lanes& lanes) const {
  k_.store(keys_, slot, key, lanes);
  k_.store(origins_, slot, origin, lanes);
}

void SortedLines::put(const Dim& line, const Dim& position, Value key, const Lanes& lanes) const {
  write(side_of(line, passes_) + position, convert(key, keys_.dtype), k_.index(position), lanes);
}

void SortedLines::sort(const Dim& line, const Share& share) const {
  if (method_ == SortMethod::insertion) return insert_each(side_of(line, 0));
  k_.for_each(passes_, [&](const Dim& pass) { merge_pass(line, pass, share); });
}

Value SortedLines::origin(const Dim& line, const Dim& rank, const Lanes& lanes) const {
  return k_.load(origins_, side_of(line, 0) + rank, lanes);
}

Value SortedLines::count_below(const Dim& line, Value bound) const {
  return bisect(k_.index(0), k_.index(length_), passes_ + 1,
                [&](Value rank) { return convert(key_at(side_of(line, 0), rank), DType::i64) < bound; });
}

// The first number from `low` for which `holds` is false, or else `high`, which is less than 2^steps away.
Value SortedLines::bisect(Value low, Value high, const Dim& steps,
                          const std::function<Value(Value)>& holds) const {
  const Variable lower = k_.variable(low);
  const Variable upper = k_.variable(high);
  k_.for_each(steps, [&](const Dim&) {
    const Value first = lower.get();
    const Value last = upper.get();
    k_.branch(first < last, [&] {
      const Value middle = (first + last) >> 1;
      const Value beyond = holds(middle);
      lower.set(select(beyond, middle + 1, first));
      upper.set(select(beyond, last, middle));
    });
  });
  return lower.get();
}

// The least keys so far lie in order at the start of the line. A key that belongs among them pushes the
// greater ones along, and most keys of a long line do not.
void SortedLines::insert_each(const Dim& side) const {
  k_.for_each(length_, [&](const Dim& position) {
    const Value key = k_.load(keys_, side + position);
    const Value has_room = k_.index(position) < k_.index(kept_);
    k_.branch(has_room | (key < k_.load(keys_, side + kept_ - 1)), [&] {
      const Variable held_key = k_.variable(key);
      const Variable held_origin = k_.variable(k_.index(position));
      const Dim filled = min(position, kept_);
      k_.for_each(filled, [&](const Dim& rank) {
        const Value old_key = k_.load(keys_, side + rank);
        k_.branch(key < old_key, [&] {
          const Value old_origin = k_.load(origins_, side + rank);
          const Value new_key = held_key.get();
          write(side + rank, new_key, held_origin.get());
          held_key.set(old_key);
          held_origin.set(old_origin);
        });
      });
      const Value last_key = held_key.get();
      write(side + filled, last_key, held_origin.get());
    });
  });
}

// Runs keep their places in the line, but only the first `kept_` keys of each count.
void SortedLines::merge_pass(const Dim& line, const Dim& pass, const Share& share) const {
  const Dim from = side_of(line, passes_ - pass);
  const Dim to = side_of(line, passes_ - pass + 1);
  const Value length = k_.index(length_);
  const Value kept = k_.index(kept_);
  const Value width = k_.index(1) << k_.index(pass);
  const Value run = lesser_of(width, kept);
  const Dim pairs = dynamic((length + 2 * width - 1) >> k_.index(pass + 1));
  const bool segmented = method_ == SortMethod::shared_merge;
  const Dim segments = segmented ? ceil_div(dynamic(lesser_of(2 * width, kept)), segment_length) : 1;

  share(pairs * segments, [&](const Dim& item) {
    const Value left = k_.index(item / segments) * (2 * width);
    const Value right = lesser_of(left + width, length);
    const Runs runs{left, lesser_of(left + run, length), right, lesser_of(right + run, length)};
    const Value left_count = runs.left_end - left;
    const Value right_count = runs.right_end - right;
    const Value total = lesser_of(left_count + right_count, kept);
    if (!segmented) return merge(from, runs, to + dynamic(left), total);

    // The earlier segments take `skipped` keys, and `taken` of those from the left run.
    const Value skipped = k_.index(item % segments * segment_length);
    const Value fewest = greater_of(skipped - right_count, k_.index(0));
    const Value taken = bisect(fewest, lesser_of(skipped, left_count), pass + 1, [&](Value count) {
      const Value candidate = key_at(from, left + count);
      return candidate <= key_at(from, right + skipped - 1 - count);
    });
    merge(from, {left + taken, runs.left_end, right + skipped - taken, runs.right_end},
          to + dynamic(left + skipped),
          lesser_of(greater_of(total - skipped, k_.index(0)), k_.index(segment_length)));
  });
}

// Which run gives the next key is unpredictable, so nothing branches on it. A spent run is still read, from
// within the line, and ignored.
void SortedLines::merge(const Dim& from, const Runs& runs, const Dim& to, Value count) const {
  const Variable next_left = k_.variable(runs.left);
  const Variable next_right = k_.variable(runs.right);
  const Value last = k_.index(length_ - 1);
  k_.for_each(dynamic(count), [&](const Dim& step) {
    const Value left = next_left.get();
    const Value right = next_right.get();
    const Value left_key = key_at(from, lesser_of(left, last));
    const Value right_key = key_at(from, lesser_of(right, last));
    const Value right_wins =
        convert((right < runs.right_end) & ((left >= runs.left_end) | (right_key < left_key)), DType::i64);
    const Value winner = left + ((right - left) & -right_wins);
    const Value key = key_at(from, winner);
    write(to + step, key, k_.load(origins_, from + dynamic(winner)));
    next_left.set(left + 1 - right_wins);
    next_right.set(right + right_wins);
  });
}

Sorter::Sorter(Frame& frame)
    : frame_(frame), node_(frame.graph()[frame.main_member().value]), op_(*node_.as<ir::ArgSort>()) {}

DType Sorter::key_dtype() const {
  return size_of(frame_.graph().type(node_.input(0)).dtype) == 8 ? DType::u64 : DType::u32;
}

Value Sorter::key(Site& site, const Index& point) const {
  const DType dtype = key_dtype();
  const Value element = site.element(node_.input(0), point);
  const Value top_bit = frame_.builder().integer(dtype, 1) << (8 * size_of(dtype) - 1);
  Value rising;
  if (is_float(element.dtype())) {
    // Adding 0 turns -0 into +0. The bits of negative floats then run backwards.
    const Value bits = bits_of(element + 0.0);
    rising = select(is_nan(element), ~like(bits, 0), select(element < 0, ~bits, bits | top_bit));
  } else {
    rising = is_signed_integer(element.dtype()) ? convert(element, dtype) ^ top_bit : convert(element, dtype);
  }
  return op_.descending ? ~rising : rising;
}

void Sorter::finish(Site& site, const Index& point, Value origin) const {
  site.provide(frame_.main_member(), origin);
  site.finish_members(point);
}

}  // namespace sinter::kernel
