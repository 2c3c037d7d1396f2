#include "runtime/joins/lookup_operator.h"

#include "pg/nodes.h"
#include "runtime/faults.h"

namespace weir::runtime {
namespace {

// In the planner's units: starting the executor, and putting one row into the hash table.
constexpr Cost kProbeOverhead = 2;
constexpr Cost kLoadCostPerRow = 0.01;

std::string names_in(const plan::Lookup& lookup) {
  std::string names;
  for (const RangeTblEntry* entry : pg::each<RangeTblEntry>(lookup.from->rtable)) {
    if (entry->rtekind == RTE_RESULT || entry->rtekind == RTE_JOIN) continue;
    names.append(names.empty() ? " with " : ", ").append(entry->eref->aliasname);
  }
  return names;
}

}  // namespace

LookupOperator::LookupOperator(const char* join, const plan::Lookup& lookup, plan::BatchQuery probe,
                               Operator& next, Context& context)
    : Relay(context, join + names_in(lookup), next),
      lookup_(lookup),

      probe_(probe, context),
      may_load_(!lookup.keys.empty()) {
  for (const plan::Lookup::Key& key : lookup.keys) {
    keys_.push_back(compile(key.of_event));
    note_key(key.type);
  }
  if (may_load_) {
    description_.state =
        "a cached hash table, within weir.state_memory; index probes while that is cheaper";
  } else {
    description_.fallbacks.emplace_back("the server's join, for each batch");
  }
}

void LookupOperator::begin_step() {
  if (cache_ && !cache_->is_current()) use(nullptr);
}

void LookupOperator::use(std::shared_ptr<TableCache> cache) {
  search_ =
      cache ? CommonWork::named("search " + std::to_string(engine::to_word(cache.get()))) : nullptr;
  cache_ = std::move(cache);
}

const TableCache::Index* LookupOperator::find_in_cache(const engine::Batch& batch,
                                                       engine::Arena& arena) {
  if (!cache_ && may_load_) load_if_it_pays(batch.selection.size(), arena);
  if (!cache_) return nullptr;
  const std::span<const engine::Column> keys = evaluate_all(keys_, batch, batch.selection, arena);
  const auto search = [&](engine::Arena& memory) {
    auto* matches = memory.allocate<TableCache::Index>(batch.rows);
    cache_->find(keys, batch.selection, matches, memory);
    return CommonWork::Result{.numbers = {matches, batch.rows}};
  };
  return CommonWork::once(search_, keys, batch, batch.selection, arena, search).numbers.data();
}

void LookupOperator::load_if_it_pays(std::size_t events, engine::Arena& arena) {
  if (load_.statement == nullptr) {
    load_ = prepare(pg::call([&] { return plan::load_query(lookup_); }), 0, context_);
    name_ = TableCache::name_for(lookup_, load_, context_);
  }
  use(TableCache::offered(name_));
  if (cache_) return;
  const Plan& load = *load_.statement->planTree;
  spent_ += kProbeOverhead + probe_.plan_for(events)->planTree->total_cost;
  if (spent_ < load.total_cost + kLoadCostPerRow * load.plan_rows) return;
  spent_ = 0;

  auto cache = std::make_shared<TableCache>(lookup_, context_);
  bool fits = false;
  const auto error =
      pg::try_subtransaction([&] { fits = cache->load(load_, state_memory_bytes() / 2, arena); });
  // Loading computes rows that no event may ever match, so their errors are nobody's.
  if (error && !is_fault_of_data(*error)) throw pg::Error(*error);
  may_load_ = fits;
  if (!fits) return;
  TableCache::offer(name_, cache);
  use(std::move(cache));
}

}  // namespace weir::runtime
