// Scan kernels. A block takes several lines, and a team of its threads takes each, one tile after another. A
// thread scans its own vector of the tile, and the team then scans the vectors' totals. Neighbouring threads
// are teammates if lines run along the last axis, and on neighbouring lines if not.
#include "sinter/codegen/kernel/scan.hpp"

#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

constexpr int block_threads = 256;
// A line of unknown length gets one warp, which needs no barrier, unless it is one of only a few.
constexpr std::int64_t few_lines = 256;
// Lines are split until there are this many blocks, which fill any GPU, but not into pieces so short that
// reading them twice would cost more than it saves.
constexpr std::int64_t enough_blocks = 256;
constexpr std::int64_t least_piece = 1 << 12;

class ScanSchedule {
 public:
  ScanSchedule(Frame& frame, ScanLaunch launch)
      : frame_(frame),
        k_(frame.builder()),
        scan_(frame),
        launch_(launch),
        along_(RowAxes(frame).along_rows),
        lines_(outer_axes(frame.group(), {frame.group().space, {}}, false)),
        lanes_(lanes_for(scan_.length(), vector_lanes)),
        vectors_(ceil_div(scan_.length(), lanes_)),
        team_(choose_team()),
        block_lines_(block_threads / team_),
        stride_(along_ ? 1 : block_lines_),
        line_blocks_(ceil_div(lines_.extent(), block_lines_)),
        pieces_(max(min(scan_.length() / least_piece, enough_blocks / max(line_blocks_, 1)), 1)) {
    for (const Value& part : scan_.empty())
      totals_.push_back(k_.scratch(part.dtype(), lines_.extent() * (pieces_ - 1)));
  }

  void emit() {
    // No piece comes after the last, so its total is not needed.
    const Shape blocks{line_blocks_ * min(scan_.length(), 1),
                       launch_ == ScanLaunch::totals ? pieces_ - 1 : pieces_};
    k_.for_blocks(element_count(blocks), block_threads, [&](const Dim& block, const Dim& thread) {
      const Index parts = fusion::delinearize(block, blocks);
      const Dim piece = held(parts[1]);
      thread_ = thread;
      teammate_ = k_.bounded(thread / stride_ % team_, team_);
      line_ = held(parts[0] * block_lines_ + (along_ ? thread / team_ : thread % block_lines_));
      const Dim first_total = line_ * (pieces_ - 1);

      const StretchVariable carried(scan_.empty());
      if (launch_ == ScanLaunch::results) {
        if_line_exists([&] {
          k_.for_each(piece, [&](const Dim& earlier) {
            const Stretch total = load(totals_, first_total + earlier);
            carried.set(scan_.join(carried.get(), total));
          });
        });
      }
      const Dim tiles = held(ceil_div(ceil_div(vectors_, team_), pieces_));
      k_.for_each(tiles,
                  [&](const Dim& tile) { take_tile((piece * tiles + tile) * team_ + teammate_, carried); });
      if (launch_ == ScanLaunch::totals)
        if_line_exists(
            [&] { k_.if_less(teammate_, 1, [&] { store(totals_, first_total + piece, carried.get()); }); });
    });
  }

 private:
  // What a thread knows of the teammates that it has heard from.
  struct Shares {
    Stretch before;  // those before itself
    Stretch all;     // with itself
  };

  int choose_team() const {
    const int wanted = lanes_for(vectors_, block_threads);
    if (!along_) return std::min(wanted, block_threads / lanes_for(lines_.extent(), warp_size));
    return vectors_.is_static() || lines_.extent().bounds().high <= few_lines ? wanted
                                                                              : std::min(wanted, warp_size);
  }

  // As one value, since the number of pieces would be slow to simplify in every address.
  Dim held(const Dim& index) const {
    return index.is_static() ? index : k_.as_index(k_.index(index), Interval::unbounded);
  }

  Stretch load(const std::vector<Buffer>& buffers, const Dim& offset) const {
    Stretch stretch(buffers.size());
    for (std::size_t i = 0; i < buffers.size(); ++i) stretch[i] = k_.load(buffers[i], offset);
    return stretch;
  }

  void store(const std::vector<Buffer>& buffers, const Dim& offset, const Stretch& stretch) const {
    for (std::size_t i = 0; i < buffers.size(); ++i) k_.store(buffers[i], offset, stretch[i]);
  }

  void if_line_exists(const Builder::Body& body) const { k_.if_less(line_, lines_.extent(), body); }

  // A thread beyond the last line or the last vector does nothing here, but must still reach the barriers.
  void at_vector(const Dim& turn, const std::function<void(Site&, const Index&)>& body) const {
    if_line_exists([&] {
      k_.if_less(turn, vectors_, [&] {
        const Dim& length = scan_.length();
        const Dim start = k_.bounded(scan_.in_turn(turn, vectors_), vectors_) * lanes_;
        Index point = lines_.place(Index(frame_.group().space.size()), k_.bounded(line_, lines_.extent()));
        point[scan_.axis()] = k_.bounded(start + k_.lane(lanes_), length);
        Site site(frame_, may_leave_remainder(length, lanes_) ? first_lanes(k_, length - start, lanes_)
                                                              : Lanes{lanes_});
        body(site, point);
      });
    });
  }

  void take_tile(const Dim& turn, const StretchVariable& carried) const {
    const StretchVariable elements(scan_.empty(lanes_));
    at_vector(turn, [&](Site& site, const Index& point) { elements.set(scan_.element(site, point)); });
    const Stretch own = scan_.scan_lanes(elements.get());
    const Shares team = scan_warps(scan_warp(scan_.last_lane(own)));
    const Stretch earlier = carried.get();
    carried.set(scan_.join(earlier, team.all));
    if (launch_ == ScanLaunch::totals) return;
    const Stretch so_far = scan_.join(scan_.join(earlier, team.before), own);
    at_vector(turn, [&](Site& site, const Index& point) { scan_.finish(site, point, so_far); });
  }

  // A butterfly of exchanges among the teammates in one warp. Each joins two halves.
  Shares scan_warp(const Stretch& own) const {
    Shares shares{scan_.empty(), own};
    for (int mask = stride_; mask < std::min(stride_ * team_, warp_size); mask *= 2) {
      Stretch other = shares.all;
      for (Value& part : other) part = k_.exchange(part, mask);
      const Value is_later = not_equal(k_.index(thread_) & mask, 0);
      shares.before = select(is_later, scan_.join(other, shares.before), shares.before);
      const Stretch first = select(is_later, other, shares.all);
      shares.all = scan_.join(first, select(is_later, shares.all, other));
    }
    return shares;
  }

  // The warps of a team meet in shared memory, where threads that already agree share a slot.
  Shares scan_warps(const Shares& warp) const {
    const int span = stride_ * team_;
    if (team_ == 1 || span <= warp_size) return warp;
    const int step = std::max(stride_, warp_size);
    const auto slot_of = [&](const Dim& thread) { return thread / step * stride_ + thread % stride_; };
    std::vector<Buffer> slots;
    slots.reserve(warp.all.size());
    for (const Value& part : warp.all)
      slots.push_back(k_.shared(part.dtype(), std::int64_t{block_threads / step} * stride_));
    k_.if_less(thread_ % step, stride_, [&] { store(slots, slot_of(thread_), warp.all); });
    k_.barrier();

    const Dim first_slot = slot_of(thread_ / span * span + thread_ % stride_);
    const StretchVariable before(scan_.empty());
    const StretchVariable all(scan_.empty());
    k_.for_each_unrolled(span / step, [&](const Dim& other) {
      const Stretch earlier = all.get();
      before.set(select(equal(k_.index(other), k_.index(thread_ % span / step)), earlier, before.get()));
      all.set(scan_.join(earlier, load(slots, first_slot + other * stride_)));
    });
    k_.barrier();  // before the next tile overwrites the slots
    return {scan_.join(before.get(), warp.before), all.get()};
  }

  Frame& frame_;
  Builder& k_;
  Scanner scan_;
  ScanLaunch launch_;
  bool along_;
  AxisSet lines_;
  int lanes_;
  Dim vectors_;  // of a line
  int team_;
  int block_lines_;
  int stride_;  // between teammates' thread numbers
  Dim line_blocks_;
  Dim pieces_;
  std::vector<Buffer> totals_;  // of each line's pieces but the last

  Dim thread_;
  Dim teammate_;  // this thread's number in its team
  Dim line_;
};

}  // namespace

void schedule_scan(Frame& frame, ScanLaunch launch) { ScanSchedule(frame, launch).emit(); }

}  // namespace sinter::cuda
