#include "runtime/steps/common_work.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "pg/compat.h"
#include "pg/expression_compiler.h"
#include "pg/nodes.h"
#include "runtime/operator.h"

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Selection;

constexpr std::size_t kMostBlocks = 64;  // of the arena
constexpr std::size_t kMostResults = 8;  // of one work, for different rows

struct Commons {
  uint64 scopes = 0;
  bool is_open = false;
  engine::Arena arena;
  std::unordered_map<const engine::Word*, const std::uint8_t*> columns;  // with their nulls
  std::unordered_map<std::string, std::weak_ptr<CommonWork>> works;
};

Commons& commons() {
  static Commons& all = *new Commons;  // it outlasts every work
  return all;
}

bool is_common(const Column& column) {
  const auto found = commons().columns.find(column.values);
  return found != commons().columns.end() && found->second == column.nulls;
}

// A result may have the values of its input, with more of them null.
bool is_same(const Column& one, const Column& other) {
  return one.values == other.values && one.nulls == other.nulls;
}

template <typename T>
std::span<const T> kept_copy(std::span<const T> items) {
  T* copy = commons().arena.allocate<T>(items.size());
  return {copy, std::ranges::copy(items, copy).out};
}

class CommonExpression final : public engine::Expression {
 public:
  CommonExpression(engine::ExpressionPtr own, const std::string& name, std::span<const int> inputs)
      : own_(std::move(own)),
        values_(CommonWork::named("values " + name)),
        selections_(CommonWork::named("rows " + name)),
        numbers_(inputs.begin(), inputs.end()),
        inputs_(inputs.size()) {}

  Column evaluate(const engine::Batch& batch, Selection rows, engine::Arena& arena) override {
    if (values_.use_count() == 1) return own_->evaluate(batch, rows, arena);
    const auto compute = [&](engine::Arena& memory) {
      return CommonWork::Result{{own_->evaluate(batch, rows, memory)}};
    };
    return CommonWork::once(values_, inputs_of(batch), batch, rows, arena, compute).columns[0];
  }

  Selection select(const engine::Batch& batch, Selection rows, engine::Arena& arena) override {
    if (selections_.use_count() == 1) return own_->select(batch, rows, arena);
    const auto compute = [&](engine::Arena& memory) {
      return CommonWork::Result{.numbers = own_->select(batch, rows, memory)};
    };
    return CommonWork::once(selections_, inputs_of(batch), batch, rows, arena, compute).numbers;
  }

 private:
  std::span<const Column> inputs_of(const engine::Batch& batch) {
    std::ranges::transform(numbers_, inputs_.begin(), [&](int i) { return batch.columns[i]; });
    return inputs_;
  }

  engine::ExpressionPtr own_;
  std::shared_ptr<CommonWork> values_;
  std::shared_ptr<CommonWork> selections_;
  std::vector<int> numbers_;
  std::vector<Column> inputs_;
};

// A copy whose columns are numbered as they turn up, and listed in `inputs`. Raises.
Expr* renumbered(const Expr* source, pg::Array<int>& inputs) {
  return pg::replace_nodes(source, [&](Node* node, Index) -> Param* {
    const int column = pg::referenced_column(node);
    if (column < 0) return nullptr;
    if (std::ranges::count(inputs, column) == 0) inputs.push_back(column);
    Param* copy = pg::copy(pg::as<Param>(node));
    copy->paramid = static_cast<int>(std::ranges::find(inputs, column) - inputs.begin()) + 1;
    return copy;
  });
}

}  // namespace

int64 CommonWork::nanoseconds_saved = 0;

CommonScope::CommonScope() {
  ++commons().scopes;
  commons().is_open = true;
}

CommonScope::~CommonScope() {
  commons().is_open = false;
  commons().columns.clear();
  commons().arena.reset();
}

void note_common_column(const Column& column) {
  if (commons().is_open && column.values != nullptr)
    commons().columns[column.values] = column.nulls;
}

std::shared_ptr<CommonWork> CommonWork::named(const std::string& name) {
  std::weak_ptr<CommonWork>& known = commons().works[name];
  if (std::shared_ptr<CommonWork> work = known.lock()) return work;
  std::shared_ptr<CommonWork> work(new CommonWork, [name](const CommonWork* last) {
    commons().works.erase(name);
    delete last;
  });
  known = work;
  return work;
}

CommonWork::Result CommonWork::once(const std::shared_ptr<CommonWork>& work,
                                    std::span<const Column> inputs, const engine::Batch& batch,
                                    Selection rows, engine::Arena& own, const Compute& compute) {
  Commons& all = commons();
  if (!all.is_open || work.use_count() == 1 || !std::ranges::all_of(inputs, is_common))
    return compute(own);
  if (std::exchange(work->scope_, all.scopes) != all.scopes) work->done_.clear();
  for (const Done& done : work->done_) {
    if (done.batch_rows == batch.rows && std::ranges::equal(done.inputs, inputs, is_same) &&
        std::ranges::equal(done.rows, rows)) {
      nanoseconds_saved += done.nanoseconds;
      return done.result;
    }
  }
  if (work->done_.size() == kMostResults || all.arena.mark().blocks > kMostBlocks)
    return compute(own);
  const int64 start = nanoseconds_now();
  Result result = compute(all.arena);
  result.numbers = kept_copy(result.numbers);  // they may be the very rows that were given
  std::ranges::for_each(result.columns, note_common_column);
  work->done_.push_back(
      {kept_copy(inputs), batch.rows, kept_copy(rows), result, nanoseconds_now() - start});
  return result;
}

std::string common_name(const void* tree, const Context& context) {
  constexpr std::string_view kLocation = " :location ";
  char* text = pg::call([&] { return nodeToString(tree); });
  std::string name = context.identity;
  // A space within a string is escaped.
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t location = std::min(rest.find(kLocation), rest.size());
    name += rest.substr(0, location);
    rest.remove_prefix(
        std::min(rest.find_first_not_of("-0123456789", location + kLocation.size()), rest.size()));
  }
  pg::call([&] { pfree(text); });
  return name;
}

engine::ExpressionPtr in_common(Expr* source, engine::ExpressionPtr compiled,
                                const Context& context) {
  if (IsA(source, Param) || IsA(source, Const)) return compiled;
  const pg::OwnedContext scratch("pg_weir common work");
  pg::Array<int> inputs;
  const Expr* tree = pg::call_in(scratch.get(), [&]() -> Expr* {
    if (contain_volatile_functions(pg::as(source)) ||
        pg::any_node(source, [](Node* node, Index) { return IsA(node, SubLink); })) {
      return nullptr;
    }
    return renumbered(source, inputs);
  });
  if (tree == nullptr || inputs.empty()) return compiled;
  return std::make_unique<CommonExpression>(std::move(compiled), common_name(tree, context),
                                            inputs.span());
}

}  // namespace weir::runtime
