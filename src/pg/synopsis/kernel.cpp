// A synopsis as an engine::Aggregate.
#include <vector>

#include "engine/aggregates/typed_aggregate.h"
#include "pg/nodes.h"
#include "pg/synopsis/sketch_types.h"
#include "pg/synopsis/synopsis.h"

extern "C" {
#include "optimizer/optimizer.h"
}

namespace weir::pg {
namespace {

using engine::GroupId;

class SynopsisKernel final : public engine::Aggregate {
 public:
  SynopsisKernel(const Synopsis& synopsis, const Aggref* aggref, std::pmr::memory_resource* memory)
      : synopsis_(synopsis),
        call_(synopsis, argument_types(aggref), aggref->inputcollid),
        sketches_(memory) {}

  void grow(std::size_t groups) override {
    if (groups > sketches_.size()) sketches_.resize(groups);
  }

  void update(const engine::AggregateInput& input, engine::Arena& arena) override {
    with_sketch_errors([&] { call_.update(sketches_.data(), input, memory(), arena); });
  }

  void merge(const engine::AggregateInput& input, engine::Arena& /*arena*/) override {
    with_sketch_errors([&] {
      engine::for_each_state<false>(
          input, [&](GroupId group, engine::ByteReader& in, engine::Weight weight) {
            engine::SketchPtr later = read(in);
            for (; later && weight > 0; --weight) {
              check_for_interrupts();
              if (!sketches_[group] && weight == 1) return sketches_[group].swap(later);
              engine::merge_sketch(sketches_[group], *later, memory(), call_.order());
            }
          });
    });
  }

  void reset(GroupId group) override { sketches_[group].reset(); }

  engine::Column finish(std::span<const GroupId> groups, engine::Arena& arena) override {
    return with_sketch_errors([&] {
      return engine::make_results(groups, arena, [&](GroupId group) {
        check_for_interrupts();
        return call_.result(sketches_[group].get(), arena);
      });
    });
  }

  void save(GroupId group, engine::ByteWriter& out) override {
    with_sketch_errors([&] { engine::save_sketch(sketches_[group].get(), out); });
  }

  void load(GroupId group, engine::ByteReader& in) override { sketches_[group] = read(in); }

 private:
  [[nodiscard]] std::pmr::memory_resource* memory() const {
    return sketches_.get_allocator().resource();
  }

  engine::SketchPtr read(engine::ByteReader& in) const {
    engine::SketchPtr sketch = engine::load_sketch(in, memory());
    if (sketch && synopsis_.kind != nullptr && sketch->shape().kind != synopsis_.kind)
      throw engine::CorruptData("a sketch is of the wrong kind");
    return sketch;
  }

  const Synopsis& synopsis_;
  SynopsisCall call_;
  std::pmr::vector<engine::SketchPtr> sketches_;
};

void check_if_literal(const SynopsisCall& use, std::size_t argument, Node* expression) {
  if (!IsA(strip_implicit_coercions(expression), Const)) return;
  const Node* folded = call([&] { return eval_const_expressions(nullptr, expression); });
  if (!IsA(folded, Const)) return;
  const Const* constant = as<Const>(folded);
  use.check_parameter(argument, {constant->constvalue, constant->constisnull});
}

}  // namespace

void check_synopsis_call(const Synopsis& synopsis, const Aggref* aggref) {
  const SynopsisCall use(synopsis, argument_types(aggref), aggref->inputcollid);
  const std::span arguments = each<TargetEntry>(aggref->args);
  with_sketch_errors([&] {
    for (std::size_t i = 0; i < use.types().size(); ++i) {
      if (i < synopsis.inputs()) {
        use.check_fields(i, arguments[i]->expr);
      } else {
        check_if_literal(use, i, as(arguments[i]->expr));
      }
    }
  });
}

std::unique_ptr<engine::Aggregate> make_synopsis_kernel(const Synopsis& synopsis,
                                                        const Aggref* aggref,
                                                        std::pmr::memory_resource* memory) {
  return with_sketch_errors(
      [&] { return std::make_unique<SynopsisKernel>(synopsis, aggref, memory); });
}

}  // namespace weir::pg
