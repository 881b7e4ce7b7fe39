// Attention with an online softmax, so that scores never leave the first cache. A task is a few vectors of
// queries, one query to a lane. The softmax then needs no sums across lanes, and keys and values are
// broadcast from wherever they lie; only the queries and the result are transposed, once a task. A task
// with too few queries to use its lanes takes them one at a time.
#include <cmath>

#include "sinter/codegen/cpu/schedule/schedule.hpp"
#include "sinter/codegen/cpu/schedule/scratch_matrix.hpp"
#include "sinter/codegen/cpu/schedule/single_query.hpp"
#include "sinter/codegen/cpu/schedule/tile_shape.hpp"
#include "sinter/codegen/kernel/arithmetic.hpp"
#include "sinter/codegen/kernel/math/math.hpp"
#include "sinter/codegen/kernel/vector_loops.hpp"

namespace sinter::cpu {
namespace {

using namespace kernel;

// With two vectors of queries each broadcast key or value serves two FMAs, which keeps the loads from
// limiting.
constexpr int query_vectors = 2;
// Tiles of keys between two rescalings of the result. Their scores take a third of the smallest L1 cache.
constexpr int tiles_per_block = 16;
// A key has no weight if its bias is this far below another's, as a mask of the lowest float is.
constexpr double hiding_gap = 1e30;

// For one vector of queries: the largest score so far, and the sum of the weights relative to it.
struct Softmax {
  Variable top;
  Variable total;
};

class AttentionSchedule {
 public:
  AttentionSchedule(Frame& frame, const Machine& machine)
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
        tile_(tile_of_width(machine, dtype_, query_vectors)),
        block_keys_(tiles_per_block * tile_.rows),
        transposed_queries_(k_, dtype_, depth_, tile_.columns(), tile_.lanes),
        scores_(k_, dtype_, block_keys_, tile_.columns(), tile_.lanes),
        sums_(k_, dtype_, width_ + tile_.rows, tile_.columns(), tile_.lanes),
        factors_(k_, dtype_, 1, tile_.columns(), tile_.lanes),
        result_(k_, dtype_, tile_.columns(), width_, tile_.lanes),
        key_block_(k_, keys_, dtype_, block_keys_, depth_, tile_.lanes),
        value_block_(k_, values_, dtype_, block_keys_, width_, tile_.lanes) {
    if (node_.operands.size() == 4) bias_.emplace(frame, node_.input(3));
    if (SingleQuery::suits(frame)) single_.emplace(frame, machine);
  }

  void emit() {
    const std::span<const Dim> batch_shape = ir::batch_of(node_.type.shape);
    const Shape tasks{element_count(batch_shape), ceil_div(query_count_, tile_.columns())};
    k_.for_tasks(element_count(tasks), [&](const Dim& task) {
      const Index parts = fusion::delinearize(task, tasks);
      batch_ = fusion::delinearize(k_.bounded(parts[0], tasks[0]), batch_shape);
      first_query_ = k_.bounded(parts[1], tasks[1]) * tile_.columns();
      active_queries_ = part_length(query_count_, first_query_, tile_.columns());
      if (single_) {
        k_.if_less(tile_.lanes / 2, active_queries_, [&] { attend_together(); }, [&] { attend_singly(); });
      } else {
        attend_together();
      }
      finish_queries();
    });
  }

 private:
  Dim query_index(const Dim& query) const { return k_.bounded(first_query_ + query, query_count_); }
  Dim lanes_of(int vector) const { return Dim(vector) * tile_.lanes + k_.lane(tile_.lanes); }
  Value splat(double number) const { return k_.splat(k_.constant(dtype_, number), tile_.lanes); }

  // Copies `count` columns from `first` of an operand with a row for each query, into rows of `target`.
  void load_across_lanes(const ScratchMatrix& target, const MatrixOperand& operand, const Dim& first,
                         const Dim& count) const {
    const Block block{count, active_queries_, may_leave_remainder(query_count_, tile_.lanes),
                      [&](const Dim& column, const Dim& query, const Lanes& lanes) {
                        return operand.element(matrix_index(batch_, query_index(query), first + column),
                                               lanes);
                      }};
    if (operand.is_contiguous_along(-1)) {
      target.fill_transposing(block);
    } else {
      target.fill(block);
    }
  }

  // These two fill `result_`.
  void attend_singly() const {
    k_.for_each(active_queries_,
                [&](const Dim& query) { single_->attend(batch_, query_index(query), result_, query); });
  }

  void attend_together() {
    load_across_lanes(transposed_queries_, queries_, 0, depth_);
    k_.if_less(tile_.lanes, active_queries_, [&] { attend(query_vectors); }, [&] { attend(1); });
    const bool ragged = may_leave_remainder(width_, tile_.lanes);
    result_.fill_transposing(
        {active_queries_, width_, ragged, [&](const Dim& queries, const Dim& column, const Lanes&) {
           const Value sum = sums_.load(column, queries);
           return sum * factors_.load(0, queries);
         }});
  }

  // Leaves the weighted sums of the values in `sums_`, and the reciprocals of the weights' totals in
  // `factors_`.
  void attend(int vectors) {
    std::vector<Softmax> softmax;
    for (int vector = 0; vector < vectors; ++vector) {
      softmax.push_back({k_.variable(splat(-HUGE_VAL)), k_.variable(splat(0))});
      k_.for_each(width_ + tile_.rows, [&](const Dim& row) { sums_.store(row, lanes_of(vector), splat(0)); });
    }
    k_.for_each(ceil_div(key_count_, block_keys_), [&](const Dim& block) {
      first_key_ = block * block_keys_;
      active_keys_ = min(key_count_ - first_key_, block_keys_);
      std::vector<Value> old_tops;
      old_tops.reserve(softmax.size());
      for (const Softmax& state : softmax) old_tops.push_back(state.top.get());
      if (copies_bias()) {
        load_across_lanes(scores_, *bias_, first_key_, active_keys_);
        active_keys_ = keys_that_matter(old_tops);
      }
      k_.if_less(0, active_keys_, [&] {
        compute_scores(softmax);
        weigh_scores(softmax, old_tops);
        add_values(vectors);
      });
    });
    for (int vector = 0; vector < vectors; ++vector) {
      // With no keys the result is an empty sum. With all of them hidden it is 0 * (1/0), NaN, as when
      // unfused.
      factors_.store(0, lanes_of(vector),
                     select(k_.index(key_count_) > 0, 1 / softmax[vector].total.get(), 0));
    }
  }

  // A bias that differs between queries is brought across the lanes first, into the scores' own place.
  bool copies_bias() const { return bias_ && !bias_->is_constant_along(-2); }

  // The block's keys without the last tiles that the bias hides from every query, as a causal mask does.
  // `tops` are the greatest scores of earlier blocks.
  Dim keys_that_matter(const std::vector<Value>& tops) const {
    const int vectors = static_cast<int>(tops.size());
    const auto for_any_query = [&](const Dim& key,
                                   const std::function<Value(int vector, Value bias)>& holds) {
      std::optional<Value> found;
      for (int vector = 0; vector < vectors; ++vector) {
        const Lanes lanes = first_lanes(k_, active_queries_ - Dim(vector) * tile_.lanes, tile_.lanes);
        Value condition = holds(vector, scores_.load(key, lanes_of(vector)));
        if (lanes.mask) condition = condition & *lanes.mask;
        found = found ? *found | condition : condition;
      }
      return k_.any(*found);
    };
    const Variable needed = k_.variable(k_.index(active_keys_));
    const Value ends_visible =
        for_any_query(active_keys_ - 1, [](int, Value bias) { return bias > -hiding_gap; });
    k_.branch(~ends_visible, [&] {
      std::vector<Variable> highest(vectors);
      std::ranges::transform(tops, highest.begin(), [&](Value top) { return k_.variable(top); });
      k_.for_each(active_keys_, [&](const Dim& key) {
        for (int vector = 0; vector < vectors; ++vector)
          highest[vector].set(greater_of(scores_.load(key, lanes_of(vector)), highest[vector].get()));
      });
      needed.set(k_.index(0));
      k_.for_each(active_keys_, [&](const Dim& key) {
        const Value matters = for_any_query(key, [&](int vector, Value bias) {
          return ~(equal(bias, -HUGE_VAL) | (highest[vector].get() - bias > hiding_gap));
        });
        needed.set(select(matters, k_.index(key + 1), needed.get()));
      });
    });
    return min(ceil_div(k_.as_index(needed.get(), block_keys_ + 1), tile_.rows) * tile_.rows, active_keys_);
  }

  Block key_rows(const MatrixOperand& operand, const Dim& columns) const {
    return {active_keys_, columns, may_leave_remainder(columns, tile_.lanes),
            [this, &operand](const Dim& key, const Dim& column, const Lanes& lanes) {
              return operand.element(matrix_index(batch_, k_.bounded(first_key_ + key, key_count_), column),
                                     lanes);
            }};
  }

  // Covers `count` rows with tiles. A last, short one repeats its final row, which saves a variant a height.
  void for_tiles(const Dim& count, bool ragged,
                 const std::function<void(const Dim&, const std::function<Dim(int)>&)>& body) const {
    const Dim whole = count / tile_.rows;
    k_.for_each(whole, [&](const Dim& tile) {
      body(tile * tile_.rows, [&](int row) { return tile * tile_.rows + row; });
    });
    if (!ragged) return;
    const Dim first = whole * tile_.rows;
    k_.if_less(0, count % tile_.rows,
               [&] { body(first, [&](int row) { return min(first + row, count - 1); }); });
  }

  void compute_scores(const std::vector<Softmax>& softmax) const {
    const bool copy_bias = copies_bias();
    const BroadcastBlock::Reader keys = key_block_.open(key_rows(keys_, depth_));
    const double scale = node_.as<ir::Attention>()->scale;

    for_tiles(
        active_keys_, may_leave_remainder(key_count_, tile_.rows), [&](const Dim& first, const auto& key_of) {
          const Tile tile(k_, {tile_.rows, static_cast<int>(softmax.size()), tile_.lanes}, dtype_);
          k_.for_each(depth_, [&](const Dim& step) {
            tile.add_outer_product(
                [&](int row) { return keys(key_of(row), step); },
                [&](const Dim& queries) { return transposed_queries_.load(step, queries); });
          });
          // All of the bias is read before any score is stored, since a repeated row reads another's place.
          std::vector<Value> scores;
          tile.for_each([&](int row, const Dim& queries, Value product) {
            if (!bias_) return scores.push_back(product * scale);
            const Value bias = copy_bias ? scores_.load(key_of(row), queries)
                                         : bias_->element(matrix_index(batch_, 0, first_key_ + key_of(row)));
            scores.push_back(fma(product, scale, bias));
          });
          for (std::size_t i = 0; i < scores.size(); ++i) {
            const int vector = static_cast<int>(i % softmax.size());
            scores_.store(first + static_cast<int>(i / softmax.size()), lanes_of(vector), scores[i]);
            // This passes over a NaN, which still reaches the result through its own weight.
            softmax[vector].top.set(greater_of(scores[i], softmax[vector].top.get()));
          }
        });
  }

  // Turns scores into weights, and leaves in `factors_` what the earlier blocks' sums shrink by.
  void weigh_scores(const std::vector<Softmax>& softmax, const std::vector<Value>& old_tops) const {
    std::vector<Value> shifts;
    std::vector<Variable> block_totals;
    for (int vector = 0; vector < std::ssize(softmax); ++vector) {
      // While every key so far is hidden the weights must be 0, not exp(-inf + inf).
      const Value top = softmax[vector].top.get();
      shifts.push_back(select(equal(top, -HUGE_VAL), 0, top));
      const Value factor = exp_of_non_positive(old_tops[vector] - shifts.back());
      softmax[vector].total.set(softmax[vector].total.get() * factor);
      block_totals.push_back(k_.variable(splat(0)));
      factors_.store(0, lanes_of(vector), factor);
    }
    k_.for_each(active_keys_, [&](const Dim& key) {
      for (int vector = 0; vector < std::ssize(softmax); ++vector) {
        const Value weight = exp_of_non_positive(scores_.load(key, lanes_of(vector)) - shifts[vector]);
        scores_.store(key, lanes_of(vector), weight);
        block_totals[vector].set(block_totals[vector].get() + weight);
      }
    });
    for (std::size_t i = 0; i < softmax.size(); ++i)
      softmax[i].total.set(softmax[i].total.get() + block_totals[i].get());
  }

  // Like the weights, a block's values are summed from zero, so that error grows slowly with the keys'
  // number.
  void add_values(int vectors) const {
    const BroadcastBlock::Reader values = value_block_.open(key_rows(values_, width_));
    for_tiles(width_, may_leave_remainder(width_, tile_.rows), [&](const Dim& first, const auto& column_of) {
      const Tile tile(k_, {tile_.rows, vectors, tile_.lanes}, dtype_);
      k_.for_each(active_keys_, [&](const Dim& key) {
        tile.add_outer_product([&](int row) { return values(key, column_of(row)); },
                               [&](const Dim& queries) { return scores_.load(key, queries); });
      });
      tile.for_each([&](int row, const Dim& queries, Value sum) {
        const Value earlier = sums_.load(first + row, queries);
        sums_.store(first + row, queries, fma(earlier, factors_.load(0, queries), sum));
      });
    });
  }

  void finish_queries() const {
    k_.for_each(active_queries_, [&](const Dim& query) {
      for_vectors(k_, width_, tile_.lanes, [&](const Dim& column, const Lanes& lanes) {
        emit_epilogue(frame_, matrix_index(batch_, query_index(query), k_.bounded(column, width_)),
                      result_.load(query, column), lanes);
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
  TileShape tile_;
  int block_keys_;

  // All but `result_` have a column for each query.
  ScratchMatrix transposed_queries_;
  ScratchMatrix scores_;
  ScratchMatrix sums_;
  ScratchMatrix factors_;
  ScratchMatrix result_;
  BroadcastBlock key_block_;
  BroadcastBlock value_block_;
  std::optional<SingleQuery> single_;

  // Where the loops that are being emitted stand.
  Index batch_;
  Dim first_query_;
  Dim active_queries_;
  Dim first_key_;
  Dim active_keys_;
};

}  // namespace

void schedule_attention(Frame& frame, const Machine& machine) { AttentionSchedule(frame, machine).emit(); }

}  // namespace sinter::cpu
