// Attention with an online softmax, so that scores never leave the block. A block takes some queries and one
// chunk of the result's width, and walks the keys. Its threads form teams. A team has a few queries, and its
// members share out the keys for the first product and the result's columns for the second.
#include <cmath>

#include "sinter/codegen/cuda/schedule/coordinate.hpp"
#include "sinter/codegen/cuda/schedule/schedule.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/contraction.hpp"
#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/tile.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cuda {
namespace {

using namespace kernel;

// A team's vectors of 16 bytes cover the banks of shared memory once.
constexpr int team_size = 8;
constexpr int teams = 16;
constexpr int block_threads = teams * team_size;
constexpr int most_result_vectors = 4;  // of a thread, for each of its queries
constexpr int most_shared_bytes = 48 * 1024;
// With fewer blocks than a large GPU has multiprocessors, a team takes only one query.
constexpr int enough_blocks = 132;

// How much of each axis a block holds in shared memory at once.
struct Chunks {
  int lanes;  // in 16 bytes
  int team_queries;
  int keys;
  int depth;
  int width;

  // Rows are an odd number of vectors apart, so a team reads a vector from each of eight without conflict.
  int depth_pitch() const { return depth + lanes; }
  int width_pitch() const { return width + lanes; }
  // The teams of a warp each write eight neighbouring weights of a row.
  int weight_pitch() const { return keys + team_size; }
  int queries() const { return teams * team_queries; }
  // The last is for a bias that all queries share.
  int weight_rows() const { return queries() + 1; }
  int shared_bytes() const {
    const int elements =
        (queries() + keys) * depth_pitch() + keys * width_pitch() + weight_rows() * weight_pitch();
    return elements * 16 / lanes;
  }
};

// The least multiple of `step` that covers `extent`, up to `most`.
int covering(const Dim& extent, int step, int most) {
  return static_cast<int>(std::clamp<std::int64_t>(extent.bounds().high, 1, most) + step - 1) / step * step;
}

// The whole depth comes first, since the queries are then loaded only once; then more keys.
Chunks choose_chunks(DType dtype, const Dim& keys, const Dim& depth, const Dim& width) {
  const int lanes = 16 / size_of(dtype);
  const int team_columns = team_size * lanes;
  Chunks chunks{.lanes = lanes,
                .team_queries = lanes,
                .keys = covering(keys, warp_size, 2 * warp_size),
                .depth = covering(depth, 2 * lanes, 4 * team_columns),
                .width = covering(width, team_columns, most_result_vectors * team_columns)};
  if (chunks.shared_bytes() > most_shared_bytes) chunks.keys = warp_size;
  if (chunks.shared_bytes() > most_shared_bytes) chunks.depth = team_columns;
  return chunks;
}

// A matrix in shared memory.
struct SharedMatrix {
  Buffer buffer;
  int pitch;
  int first_row = 0;

  Dim offset(const Dim& row, const Dim& column) const { return (first_row + row) * pitch + column; }
};

// The positions from `first` on, along an axis of `extent`, of which a block holds `size`.
struct Span {
  Dim first;
  int size;
  Dim extent;

  // An empty depth still has one chunk, all of which overhangs.
  Coordinate at(const Dim& position) const {
    Coordinate place(first + position, extent, size);
    place.overhangs = place.overhangs || extent.bounds().low <= 0;
    return place;
  }
};

// For one query: the largest score so far, and this thread's part of the sum of the weights relative to it.
struct Softmax {
  Variable top;
  Variable total;
};

class AttentionSchedule {
 public:
  explicit AttentionSchedule(Frame& frame)
      : frame_(frame),
        k_(frame.builder()),
        node_(frame.graph()[frame.group().members.front().value]),
        dtype_(arithmetic_dtype(node_.type.dtype)),
        queries_(frame, node_.input(0)),
        keys_(frame, node_.input(1)),
        values_(frame, node_.input(2)),
        query_count_(node_.type.shape.end()[-2]),
        key_count_(keys_.shape().end()[-2]),
        depth_(keys_.shape().back()),
        width_(node_.type.shape.back()),
        chunks_(choose_chunks(dtype_, key_count_, depth_, width_)),
        whole_depth_(provably_at_most(depth_, chunks_.depth)),
        query_chunk_(shared(chunks_.queries(), chunks_.depth_pitch())),
        key_chunk_(shared(chunks_.keys, chunks_.depth_pitch())),
        value_chunk_(shared(chunks_.keys, chunks_.width_pitch())),
        weights_(shared(chunks_.weight_rows(), chunks_.weight_pitch())) {
    if (node_.operands.size() == 4) bias_.emplace(frame, node_.input(3));
  }

  // Where the sizes leave it open how many queries a team takes, the kernel holds both ways.
  void emit() {
    const Dim large = provably_at_most(query_count_, teams)
                          ? 0
                          : min(element_count(grid(chunks_.team_queries)) / enough_blocks, 1);
    const Dim blocks = element_count(grid(1 + large * (chunks_.team_queries - 1)));
    k_.for_blocks(blocks, block_threads, [&](const Dim& block, const Dim& thread) {
      thread_ = thread;
      team_ = k_.bounded(thread / team_size, teams);
      teammate_ = k_.bounded(thread % team_size, team_size);
      k_.if_less(0, large, [&] { attend(block, chunks_.team_queries); }, [&] { attend(block, 1); });
    });
  }

 private:
  SharedMatrix shared(int rows, int pitch) const {
    return {k_.shared(dtype_, std::int64_t{rows} * pitch), pitch};
  }

  Shape grid(const Dim& team_queries) const {
    return {element_count(ir::batch_of(node_.type.shape)), ceil_div(query_count_, teams * team_queries),
            ceil_div(width_, chunks_.width)};
  }

  // This thread's queries, keys and columns, counted within the block's.
  Dim own_query(const Dim& row) const { return team_ + row * teams; }
  int own_key_count() const { return chunks_.keys / team_size; }
  Dim own_key(const Dim& number) const { return teammate_ + number * team_size; }
  Dim own_columns(const Dim& columns) const {
    const Dim lane = k_.lane(chunks_.lanes);
    return (columns - lane) * team_size + teammate_ * chunks_.lanes + lane;
  }

  Value load_vector(const SharedMatrix& matrix, const Dim& row, const Dim& columns) const {
    return k_.load(matrix.buffer, matrix.offset(row, columns), {chunks_.lanes});
  }

  void attend(const Dim& block, int team_queries) {
    const Shape blocks = grid(team_queries);
    const Index parts = fusion::delinearize(k_.bounded(block, element_count(blocks)), blocks);
    batch_ = fusion::delinearize(k_.bounded(parts[0], blocks[0]), ir::batch_of(node_.type.shape));
    team_queries_ = team_queries;
    query_span_ = {k_.bounded(parts[1], blocks[1]) * teams * team_queries, teams * team_queries,
                   query_count_};
    column_span_ = {k_.bounded(parts[2], blocks[2]) * chunks_.width, chunks_.width, width_};

    const TileShape shape{team_queries, chunks_.width / team_size / chunks_.lanes, chunks_.lanes};
    const Tile sums(k_, shape, dtype_);
    std::vector<Softmax> softmax;
    softmax.reserve(team_queries);
    for (int row = 0; row < team_queries; ++row)
      softmax.push_back({k_.variable(k_.constant(dtype_, -HUGE_VAL)), k_.variable(k_.constant(dtype_, 0))});

    if (whole_depth_) fill(query_chunk_, queries_, query_span_, {0, chunks_.depth, depth_});
    k_.for_each(ceil_div(key_count_, chunks_.keys), [&](const Dim& turn) {
      key_span_ = {turn * chunks_.keys, chunks_.keys, key_count_};
      if (bias_) fill_bias();
      fill(value_chunk_, values_, key_span_, column_span_);
      std::vector<Value> factors;
      multiply_keys().for_each([&](int row, const Dim&, Value products) {
        factors.push_back(weigh(row, products, softmax[row]));
      });
      k_.barrier();
      // Each chunk is summed from zero, or the rounding error would grow with every key.
      const Tile chunk(k_, shape, dtype_);
      add_values(chunk);
      std::vector<Value> totals;
      chunk.for_each([&](int, const Dim&, Value sum) { totals.push_back(sum); });
      sums.for_each([&, total = totals.begin()](int row, const Dim&, Value sum) mutable {
        *total = fma(sum, factors[row], *total);
        ++total;
      });
      sums.assign([&, total = totals.begin()](int, const Dim&) mutable { return *total++; });
      k_.barrier();
    });
    finish(sums, softmax);
  }

  // Runs `body` for the lanes of one vector that lie within `span`'s axis, if there are any.
  void if_inside(const Span& span, const Dim& start, int lanes, const VectorBody& body) const {
    const Coordinate first = span.at(start);
    first.if_inside(k_, [&] {
      body(k_.bounded(first.wanted + k_.lane(lanes), span.extent),
           may_leave_remainder(span.extent, lanes) ? first.lanes_inside(k_, lanes) : Lanes{lanes});
    });
  }

  // The block copies part of an operand, with zeros beyond its edges. All loads start before the first store.
  // Where the operand lies transposed, two neighbouring threads read one 32-byte sector of a column, and the
  // next two take the next column, so that their stores fall in different banks.
  void fill(const SharedMatrix& target, const MatrixOperand& operand, const Span& rows,
            const Span& columns) const {
    const int lanes = chunks_.lanes;
    const bool down = operand.is_contiguous_along(-2) && !operand.is_contiguous_along(-1);
    const Span& along = down ? rows : columns;
    const Span& across = down ? columns : rows;
    const Dim run = down ? 2 : along.size / lanes;
    const int count = rows.size * columns.size / lanes;
    std::vector<Builder::Body> stores;
    for (int first = 0; first < count; first += block_threads) {
      const Dim number = first + thread_;
      const Dim line = number / run % across.size;
      const Dim start = (number % run + number / (run * across.size) * run) * lanes;
      const Variable vector = k_.variable(k_.splat(k_.constant(dtype_, 0), lanes));
      k_.if_less(number, count, [&] {
        if_inside(across, line, 1, [&](const Dim& a, const Lanes&) {
          if_inside(along, start, lanes, [&](const Dim& b, const Lanes& active) {
            const Value element = operand.element(matrix_index(batch_, down ? b : a, down ? a : b), active);
            vector.set(active.mask ? select(*active.mask, element, 0) : element);
          });
        });
      });
      const Dim each = start + k_.lane(lanes);
      const Dim offset = down ? target.offset(each, line) : target.offset(line, each);
      stores.emplace_back([=, this] {
        k_.if_less(number, count, [&] { k_.store(target.buffer, offset, vector.get(), {lanes}); });
      });
    }
    for (const Builder::Body& store : stores) store();
  }

  // A bias that differs between queries waits in the weights' own place.
  void fill_bias() const {
    if (!bias_->is_constant_along(-2)) return fill(weights_, *bias_, query_span_, key_span_);
    fill({weights_.buffer, weights_.pitch, chunks_.queries()}, *bias_, {0, 1, 1}, key_span_);
  }

  Value own_bias(int row, const Dim& keys) const {
    const Dim place = bias_->is_constant_along(-2) ? chunks_.queries() : own_query(row);
    return k_.load(weights_.buffer, weights_.offset(place, keys), {own_key_count()});
  }

  // Runs `body(first)` for each vector of steps. Two to an iteration hide the loads, and more only add code.
  void for_steps(int count, const Builder::LoopBody& body) const {
    k_.for_each(count / (2 * chunks_.lanes), [&](const Dim& pair) {
      k_.for_each_unrolled(2, [&](const Dim& vector) { body((2 * pair + vector) * chunks_.lanes); });
    });
  }

  // Adds the products of this thread's rows of `left`, a vector of steps at a time, with `right`.
  void add_steps(const Tile& tile, const SharedMatrix& left, const Dim& first,
                 const std::function<Value(int step, const Dim& columns)>& right) const {
    std::vector<Value> rows;
    rows.reserve(team_queries_);
    for (int row = 0; row < team_queries_; ++row)
      rows.push_back(load_vector(left, own_query(row), first + k_.lane(chunks_.lanes)));
    for (int step = 0; step < chunks_.lanes; ++step) {
      tile.add_outer_product([&](int row) { return extract(rows[row], step, 1); },
                             [&](const Dim& columns) { return right(step, columns); });
    }
  }

  // The products of this thread's queries with its keys, one key to a lane. It passes at least one barrier.
  Tile multiply_keys() const {
    Tile products(k_, {team_queries_, 1, own_key_count()}, dtype_);
    k_.for_each(whole_depth_ ? 1 : max(ceil_div(depth_, chunks_.depth), 1), [&](const Dim& turn) {
      const Span steps{turn * chunks_.depth, chunks_.depth, depth_};
      if (!whole_depth_) fill(query_chunk_, queries_, query_span_, steps);
      fill(key_chunk_, keys_, key_span_, steps);
      k_.barrier();
      for_steps(chunks_.depth, [&](const Dim& first) {
        std::vector<Value> keys(own_key_count());
        for (int key = 0; key < own_key_count(); ++key)
          keys[key] = load_vector(key_chunk_, own_key(key), first + k_.lane(chunks_.lanes));
        add_steps(products, query_chunk_, first, [&](int step, const Dim&) {
          std::vector<Value> column = keys;
          for (Value& key : column) key = extract(key, step, 1);
          return k_.join(column);
        });
      });
      if (!whole_depth_) k_.barrier();
    });
    return products;
  }

  // Every member of the team gets the same bits.
  Value across_team(Value value, const std::function<Value(Value, Value)>& combine) const {
    for (int mask = 1; mask < team_size; mask *= 2) value = combine(value, k_.exchange(value, mask));
    return value;
  }

  // Stores one query's weights, and returns what the sums of the earlier keys shrink by.
  Value weigh(int row, Value products, const Softmax& state) const {
    const Lanes lanes{own_key_count()};
    const Dim keys = own_key(k_.lane(lanes.count));
    const double scale = node_.as<ir::Attention>()->scale;
    Value scores = bias_ ? fma(products, scale, own_bias(row, keys)) : products * scale;
    if (const Coordinate key = key_span_.at(keys); key.overhangs)
      scores = select(key.is_inside(k_), scores, -HUGE_VAL);

    // This passes over a NaN, which still reaches the result through its own weight.
    const Value old_top = state.top.get();
    const Value top = across_team(fold_lanes(greater_of(scores, old_top), 1, greater_of), greater_of);
    // While every key so far is hidden the weights must be 0, not exp(-inf + inf).
    const Value shift = select(equal(top, -HUGE_VAL), 0, top);
    const Value factor = exp_of_non_positive(old_top - shift);
    const Value weights = exp_of_non_positive(scores - shift);
    k_.store(weights_.buffer, weights_.offset(own_query(row), keys), weights, lanes);
    state.top.set(top);
    state.total.set(fma(state.total.get(), factor, fold_lanes(weights, 1, std::plus<>())));
    return factor;
  }

  void add_values(const Tile& sums) const {
    for_steps(chunks_.keys, [&](const Dim& first) {
      add_steps(sums, weights_, first, [&](int step, const Dim& columns) {
        return load_vector(value_chunk_, first + step, own_columns(columns));
      });
    });
  }

  void finish(const Tile& sums, const std::vector<Softmax>& softmax) const {
    // With no keys the result is an empty sum. With all of them hidden it is 0 * (1/0), NaN, as when unfused.
    std::vector<Value> factors;
    factors.reserve(softmax.size());
    for (const Softmax& state : softmax)
      factors.push_back(
          select(k_.index(key_count_) > 0, 1 / across_team(state.total.get(), std::plus<>()), 0));
    sums.for_each([&](int row, const Dim& columns, Value sum) {
      const Dim start = own_columns(columns) - k_.lane(chunks_.lanes);
      if_inside(query_span_, own_query(row), 1, [&](const Dim& query, const Lanes&) {
        if_inside(column_span_, start, chunks_.lanes, [&](const Dim& column, const Lanes& lanes) {
          emit_epilogue(frame_, matrix_index(batch_, query, column), sum * factors[row], lanes);
        });
      });
    });
  }

  Frame& frame_;
  Builder& k_;
  const ir::Node& node_;
  DType dtype_;
  MatrixOperand queries_;
  MatrixOperand keys_;
  MatrixOperand values_;
  std::optional<MatrixOperand> bias_;
  Dim query_count_;
  Dim key_count_;
  Dim depth_;
  Dim width_;
  Chunks chunks_;
  bool whole_depth_;  // whether one chunk holds it

  SharedMatrix query_chunk_;
  SharedMatrix key_chunk_;
  SharedMatrix value_chunk_;
  SharedMatrix weights_;

  // Where the code that is being emitted stands.
  Dim thread_;
  Dim team_;
  Dim teammate_;
  int team_queries_ = 1;
  Index batch_;
  Span query_span_{};
  Span column_span_{};
  Span key_span_{};
};

}  // namespace

void schedule_attention(Frame& frame, const CudaOptions&) { AttentionSchedule(frame).emit(); }

}  // namespace sinter::cuda
