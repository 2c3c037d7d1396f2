#include "pg/models/predictor.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "engine/selection.h"
#include "pg/nodes.h"
#include "pg/rows.h"

extern "C" {
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

class PredictionKernel final : public engine::Function {
 public:
  PredictionKernel(Predictor::Source source, std::unique_ptr<Features> features, bool is_whole,
                   Workspace& workspace)
      : predictor_(source, std::move(features)), is_whole_(is_whole), workspace_(workspace) {}

  engine::Column apply(const engine::Call& call) override {
    if (std::exchange(generation_, workspace_.generation()) != workspace_.generation())
      predictor_.expire();
    const engine::Selection rows =
        is_whole_ ? call.complete_rows()
                  : engine::non_null_rows(call.arguments[0].column, call.rows, call.arena);
    // Not the workspace's scratch, which a model's own query could reset.
    garbage_.reset();
    const InContext inside(garbage_.get());
    return predictor_.predict(call.only(rows));
  }

 private:
  Predictor predictor_;
  bool is_whole_;  // whether the features are one value, so that its null is the result's
  Workspace& workspace_;
  std::uint64_t generation_ = 0;
  OwnedContext garbage_{"pg_weir features"};
};

struct FeatureParts {
  Container container;
  std::vector<FeatureColumn> columns = {};
  std::vector<Expr*> values = {};

  void add(std::string name, Expr* value) {
    columns.push_back({std::move(name), call([&] { return exprType(as(value)); })});
    values.push_back(value);
  }
};

std::optional<FeatureParts> parts_of_row(const RowExpr* row) {
  FeatureParts parts{Container::kRow};
  TupleDesc descriptor = row->row_typeid == RECORDOID ? nullptr : call([&] {
    return lookup_rowtype_tupdesc_copy(row->row_typeid, -1);
  });
  if (descriptor == nullptr && list_length(row->colnames) != list_length(row->args))
    return std::nullopt;
  for (int i = 0; i < list_length(row->args); ++i) {
    Expr* value = each<Expr>(row->args)[i];
    if (descriptor == nullptr) {
      parts.add(strVal(list_nth(row->colnames, i)), value);
    } else if (i < descriptor->natts && !TupleDescAttr(descriptor, i)->attisdropped) {
      parts.add(NameStr(TupleDescAttr(descriptor, i)->attname), value);
    }
  }
  // The server gives a column that was added since a null.
  if (descriptor != nullptr && descriptor->natts != list_length(row->args)) return std::nullopt;
  return parts;
}

// Only for constant keys, and for types that mean the same to a model after a trip through jsonb.
std::optional<FeatureParts> parts_of_object(const FuncExpr* build) {
  constexpr auto kPlain = std::to_array<Oid>(
      {BOOLOID, INT2OID, INT4OID, INT8OID, FLOAT8OID, NUMERICOID, TEXTOID, VARCHAROID});
  const std::span<Expr*> arguments = each<Expr>(build->args);
  if (build->funcvariadic || arguments.size() % 2 != 0) return std::nullopt;
  FeatureParts parts{Container::kObject};
  for (std::size_t i = 0; i < arguments.size(); i += 2) {
    const auto* key = as<Const>(arguments[i]);
    if (!IsA(key, Const) || key->constisnull ||
        (key->consttype != UNKNOWNOID && key->consttype != TEXTOID)) {
      return std::nullopt;
    }
    parts.add(key->consttype == UNKNOWNOID ? DatumGetCString(key->constvalue) : call([&] {
                return TextDatumGetCString(key->constvalue);
              }),
              arguments[i + 1]);
    if (std::ranges::count(kPlain, parts.columns.back().type) == 0) return std::nullopt;
  }
  return parts;
}

std::optional<FeatureParts> parts_of_features(Expr* features) {
  if (IsA(features, RowExpr)) return parts_of_row(as<RowExpr>(features));
  if (IsA(features, FuncExpr) && as<FuncExpr>(features)->funcid == F_JSONB_BUILD_OBJECT_ANY)
    return parts_of_object(as<FuncExpr>(features));
  if (!IsA(features, ArrayExpr) || as<ArrayExpr>(features)->multidims) return std::nullopt;
  FeatureParts parts{Container::kArray};
  for (Expr* element : each<Expr>(as<ArrayExpr>(features)->elements)) parts.add("", element);
  return parts;
}

// Raises.
bool is_predict(const FunctionUse& use) {
  return use.function >= FirstNormalObjectId && IsA(use.node, FuncExpr) &&
         strcmp(get_func_name(use.function), "predict") == 0 && list_length(use.arguments) == 2 &&
         get_func_namespace(use.function) == get_namespace_oid("weir", true);
}

}  // namespace

SharedModel Predictor::model_of(Datum argument) {
  if (source_ == Source::kValue) return compiled_model(argument);
  return named_.find(call([&] { return bytes_of(argument); }),
                     source_ == Source::kFixedName ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE
                                                   : ERRCODE_UNDEFINED_OBJECT);
}

engine::Column Predictor::predict(const engine::Call& call) {
  auto* results = call.arena.allocate<engine::Word>(call.batch_rows);
  auto* nulls = call.arena.filled<std::uint8_t>(call.batch_rows, 1);
  const auto score_rows = [&](const SharedModel& model, engine::Selection rows) {
    if (model == nullptr) return;
    score(model, call.only(rows), results);
    for (const engine::Row row : rows) nulls[row] = 0;
  };
  const engine::Argument& models = call.arguments.front();
  if (call.rows.empty()) return {results, nulls};
  if (models.is_constant || call.rows.size() == 1) {
    score_rows(model_of(models.value(call.rows.front())), call.rows);
    return {results, nulls};
  }

  // Each model gets all its rows together, in the order in which the models first come.
  std::vector<std::pair<SharedModel, std::vector<engine::Row>>> shares;
  std::unordered_map<const void*, std::size_t> places;
  std::size_t place = 0;
  for (std::size_t i = 0; i < call.rows.size(); ++i) {
    const engine::Word value = models.value(call.rows[i]);
    if (i == 0 || value != models.value(call.rows[i - 1])) {
      SharedModel model = model_of(value);
      place = places.try_emplace(model.get(), shares.size()).first->second;
      if (place == shares.size()) shares.emplace_back().first = std::move(model);
    }
    shares[place].second.push_back(call.rows[i]);
  }
  for (const auto& [model, rows] : shares) score_rows(model, rows);
  return {results, nulls};
}

void Predictor::score(const SharedModel& model, const engine::Call& call, engine::Word* results) {
  if (model != latest_) {
    features_->forget_model();
    latest_ = model;
  }
  const int misfit = source_ == Source::kFixedName ? ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE
                                                   : ERRCODE_INVALID_PARAMETER_VALUE;
  auto* const words = call.arena.allocate<engine::Word>(call.rows.size());
  for (std::size_t done = 0; done < call.rows.size(); done += model->rows_at_once()) {
    check_for_interrupts();
    const engine::Selection rows = call.rows.subspan(
        done, std::min<std::size_t>(model->rows_at_once(), call.rows.size() - done));
    model->start(sheet_, rows.size());
    features_->fill({call.arguments.subspan(1), rows, *model, sheet_, misfit});
    with_model_errors([&] { model->score(sheet_, {words, rows.size()}, call.arena); });
    for (std::size_t i = 0; i < rows.size(); ++i) results[rows[i]] = words[i];
  }
}

PredictionCall plan_prediction(const FunctionUse& use, Workspace& workspace) {
  if (!call([&] { return is_predict(use); })) return {};
  Expr* const model = each<Expr>(use.arguments)[0];
  Expr* const features = each<Expr>(use.arguments)[1];
  Predictor::Source source =
      IsA(model, Const) ? Predictor::Source::kFixedName : Predictor::Source::kName;
  if (call([&] { return exprType(as(model)) != TEXTOID; })) source = Predictor::Source::kValue;

  std::optional<FeatureParts> parts = parts_of_features(features);
  if (!parts) {
    auto whole = features_in_value(call([&] { return exprType(as(features)); }));
    return {std::make_unique<PredictionKernel>(source, std::move(whole), true, workspace),
            {model, features}};
  }
  parts->values.insert(parts->values.begin(), model);
  return {std::make_unique<PredictionKernel>(
              source, features_in_columns(parts->container, std::move(parts->columns)), false,
              workspace),
          std::move(parts->values)};
}

}  // namespace weir::pg
