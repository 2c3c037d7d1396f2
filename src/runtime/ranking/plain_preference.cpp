#include "runtime/ranking/plain_preference.h"

#include <set>
#include <utility>

#include "plan/plain_select.h"
#include "plan/preference_call.h"
#include "plan/query_parts.h"

namespace weir::runtime {

using engine::BestRows;
using engine::Candidate;

PlainPreference::PlainPreference(const char* shape, std::span<const pg::ValueType> inputs,
                                 std::size_t keys, std::size_t kept)
    : score_types_(inputs.first(inputs.size() - keys - kept)),
      keys_(inputs.last(keys + kept).first(keys)),
      kept_(inputs.last(kept)),
      scores_(shape, score_types_.types(), CurrentMemoryContext),
      row_scores_(scores_.width()) {
  std::vector<pg::KeyType> types;
  for (const pg::ValueType& type : keys_.types())
    types.push_back({type, pg::call([&] { return plan::grouping_clause(type.type)->eqop; })});
  key_table_.emplace(types, std::pmr::new_delete_resource());
}

std::size_t PlainPreference::group_of(Values inputs) {
  arena_.reset();
  engine::GroupId group = 0;
  key_table_->insert(keys_.import(inputs.subspan(scores_.width()), arena_), engine::all_rows(1),
                     &group, arena_);
  if (group == groups_.size()) groups_.emplace_back(scores_.rules);
  return group;
}

bool PlainPreference::offer(BestRows& band, Values inputs, int64 arrival,
                            const BestRows::LetGo& let_go, bool is_settled) {
  arena_.reset();
  for (std::size_t i = 0; i < row_scores_.size(); ++i)
    row_scores_[i] =
        inputs[i].isnull
            ? engine::kNullScore
            : scores_.of(i, pg::word_of(score_types_.types()[i], inputs[i].value, arena_));
  const BestRows::Standing standing = band.standing_of(row_scores_.data(), is_settled);
  if (standing.is_beaten) return false;
  band.add(standing, row_scores_.data(),
           {std::string(kept_.write(inputs.last(kept_.types().size()), arena_)), arrival}, let_go,
           is_settled);
  return true;
}

Values PlainPreference::kept_of(const Candidate& row) {
  arena_.reset();
  return kept_.read(row.image, arena_);
}

namespace {

class InSelect : public PlainOperator {
 public:
  InSelect(const PlainPlan& plan, PlainResult& result)
      : preference_(strVal(plan.what), std::span(plan.inputs).subspan(plan::kFirstScoreInput),
                    plan.keys, plan.outputs.size()),
        result_(result) {}

  std::unique_ptr<Group> begin_group() override { return std::make_unique<OneGroup>(*this); }

 protected:
  // Returns whether any row can count.
  bool read_top(Values inputs) {
    const NullableDatum top = inputs[plan::kTopInput];
    if (!top.isnull && DatumGetInt64(top.value) < 0)
      pg::call([&] { plan::checked_top(DatumGetInt64(top.value)); });
    preference_.rules().top = top.isnull ? std::nullopt : std::optional(DatumGetInt64(top.value));
    return preference_.rules().top != 0;
  }

  bool offer(BestRows& band, Values inputs) {
    const NullableDatum arrival = inputs[plan::kArrivalInput];
    return preference_.offer(band, inputs.subspan(plan::kFirstScoreInput),
                             arrival.isnull ? ++rows_ : DatumGetInt64(arrival.value), forget_);
  }

  void put_out(const Candidate& row) { result_.add(preference_.kept_of(row)); }

  PlainPreference preference_;

 private:
  class OneGroup final : public Group {
   public:
    explicit OneGroup(InSelect& owner) : owner_(owner), band_(owner.preference_.rules()) {}

    void add(Values inputs) override {
      if (owner_.read_top(inputs)) owner_.offer(band_, inputs);
    }

    void finish() override {
      pg::call([&] { owner_.result_.clear(); });
      band_.report([](const Candidate&) {});
      band_.each_shown([&](const Candidate& row) { owner_.put_out(row); });
    }

   private:
    InSelect& owner_;
    BestRows band_;
  };

  PlainResult& result_;
  BestRows::LetGo forget_ = [](Candidate&&, bool) {};
  int64 rows_ = 0;
};

class InChunks final : public InSelect {
 public:
  using InSelect::InSelect;

  std::unique_ptr<Group> begin_group() override { return std::make_unique<AllGroups>(*this); }

 private:
  class AllGroups final : public Group {
   public:
    explicit AllGroups(InChunks& owner) : owner_(owner) {}

    void add(Values inputs) override {
      if (!owner_.read_top(inputs)) return;
      const std::size_t group = owner_.preference_.group_of(inputs.subspan(plan::kFirstScoreInput));
      if (owner_.offer(owner_.preference_.groups()[group], inputs)) changed_.insert(group);
    }

    void finish() override {
      for (const std::size_t group : std::exchange(changed_, {})) {
        owner_.preference_.groups()[group].report([&](const Candidate& row) {
          if (row.is_shown) owner_.put_out(row);
        });
      }
    }

   private:
    InChunks& owner_;
    std::set<std::size_t> changed_;
  };
};

}  // namespace

std::unique_ptr<PlainOperator> make_plain_preference(const PlainPlan& plan, PlainResult& result) {
  return std::make_unique<InSelect>(plan, result);
}

std::unique_ptr<PlainOperator> make_chunked_preference(const PlainPlan& plan, PlainResult& result) {
  return std::make_unique<InChunks>(plan, result);
}

}  // namespace weir::runtime
