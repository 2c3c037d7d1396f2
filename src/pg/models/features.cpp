#include "pg/models/features.h"

#include <algorithm>

#include "engine/kernels/numeric_casts.h"
#include "pg/rows.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::pg {
namespace {

using engine::models::DataType;
using engine::models::Field;
using engine::models::Sheet;

constexpr int kNoColumn = -1;

// These raise, and throw if memory runs out.

double numeric_input(Datum numeric) {
  if (const auto word = engine::cast_numeric(numeric, engine::Scalar::kDouble))
    return std::bit_cast<double>(*word);
  return DatumGetFloat8(DirectFunctionCall1(numeric_float8, numeric));
}

// `type` is not a domain.
double input_of(Datum value, Oid type, const Field& field, Sheet& sheet) {
  const auto number = [&](double x) { return engine::models::as_type(x, field.type); };
  const auto text = [&](std::string_view bytes) {
    return engine::models::value_of_text(bytes, field.type, sheet.strings());
  };
  if (field.type != DataType::kString) {
    switch (type) {
      case FLOAT8OID:
        return number(DatumGetFloat8(value));
      case FLOAT4OID:
        return number(DatumGetFloat4(value));
      case INT2OID:
        return DatumGetInt16(value);
      case INT4OID:
        return number(DatumGetInt32(value));
      case INT8OID:
        return number(static_cast<double>(DatumGetInt64(value)));
      case BOOLOID:
        return DatumGetBool(value) ? 1 : 0;
      case NUMERICOID:
        return number(numeric_input(PointerGetDatum(PG_DETOAST_DATUM_PACKED(value))));
      default:
        break;
    }
  }
  if (type == BOOLOID) return text(DatumGetBool(value) ? "true" : "false");
  if (type == TEXTOID || type == VARCHAROID) return text(bytes_of(value));
  if (type == BPCHAROID) {
    const std::string_view padded = bytes_of(value);
    return text(padded.substr(0, padded.find_last_not_of(' ') + 1));
  }
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type, &output, &is_varlena);
  return text(OidOutputFunctionCall(output, value));
}

double input_of(const JsonbValue* value, const Field& field, Sheet& sheet) {
  if (value == nullptr || value->type == jbvNull) return engine::models::kMissing;
  if (value->type == jbvBool)
    return input_of(BoolGetDatum(value->val.boolean), BOOLOID, field, sheet);
  if (value->type == jbvNumeric)
    return input_of(PointerGetDatum(value->val.numeric), NUMERICOID, field, sheet);
  if (value->type != jbvString) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("feature \"%s\" is an array or an object", field.name.c_str()));
  }
  return engine::models::value_of_text(
      std::string_view(value->val.string.val, value->val.string.len), field.type, sheet.strings());
}

void require_count(std::size_t given, const FeatureRows& rows, int sqlstate) {
  if (given == rows.model.inputs().size()) return;
  ereport(
      ERROR, errcode(sqlstate),
      errmsg("the model takes %zu features, and is given %zu", rows.model.inputs().size(), given));
}

// Which of some columns each input of a model is in.
class Binding {
 public:
  Binding(Container container, std::vector<FeatureColumn> columns)
      : container_(container), columns_(std::move(columns)) {
    for (FeatureColumn& each : columns_) {
      if (OidIsValid(each.type)) each.type = call([&] { return getBaseType(each.type); });
    }
  }

  void forget_model() { is_bound_ = false; }

  void bind(const FeatureRows& rows) {
    if (is_bound_) return;
    const std::span<const Field> inputs = rows.model.inputs();
    places_.clear();
    for (const Field& input : inputs) places_.push_back(place_of(input.name, inputs));
    const auto absent = std::ranges::find(places_, kNoColumn);
    const bool is_list = container_ == Container::kRow && are_numbered<FeatureColumn>(columns_) &&
                         (absent != places_.end() || (!inputs.empty() && are_numbered(inputs)));
    if (container_ == Container::kArray || is_list) {
      call([&] { require_count(columns_.size(), rows, rows.sqlstate); });
      for (std::size_t i = 0; i < places_.size(); ++i) places_[i] = static_cast<int>(i);
    } else if (container_ == Container::kRow && absent != places_.end()) {
      call([&] {
        ereport(ERROR, errcode(rows.sqlstate),
                errmsg("the row has no column for the model's feature \"%s\"",
                       inputs[absent - places_.begin()].name.c_str()),
                errhint("Name the column so, or list the features in their order with ROW()."));
      });
    }
    is_bound_ = true;
  }

  [[nodiscard]] int place(std::size_t input) const { return places_[input]; }
  [[nodiscard]] Oid type(int place) const { return columns_[place].type; }

 private:
  // As the fields of ROW() are, and the inputs of a learnt model.
  template <typename Named>
  static bool are_numbered(std::span<const Named> fields) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (fields[i].name != "f" + std::to_string(i + 1)) return false;
    }
    return true;
  }

  // Of equal keys, jsonb keeps the last. SQL folds a column's name, so another case will do there,
  // unless that is the name of another input.
  [[nodiscard]] int place_of(const std::string& name, std::span<const Field> inputs) const {
    int found = kNoColumn;
    for (int i = static_cast<int>(columns_.size()) - 1; i >= 0; --i) {
      const std::string& own = columns_[i].name;
      if (!OidIsValid(columns_[i].type)) continue;  // dropped
      if (own == name) return i;
      if (container_ == Container::kRow && pg_strcasecmp(own.c_str(), name.c_str()) == 0 &&
          std::ranges::count(inputs, own, &Field::name) == 0) {
        found = i;
      }
    }
    return found;
  }

  Container container_;
  std::vector<FeatureColumn> columns_;
  std::vector<int> places_;
  bool is_bound_ = false;
};

class ColumnFeatures final : public Features {
 public:
  explicit ColumnFeatures(Binding binding) : binding_(std::move(binding)) {}

  void fill(const FeatureRows& rows) override {
    binding_.bind(rows);
    call([&] {
      for (std::size_t i = 0; i < rows.model.inputs().size(); ++i) {
        const int place = binding_.place(i);
        if (place == kNoColumn) continue;
        const Field& field = rows.model.inputs()[i];
        const engine::Argument& column = rows.arguments[place];
        const Oid type = binding_.type(place);
        double* next = rows.sheet[field.slot];
        for (const engine::Row row : rows.rows) {
          if (!column.is_null(row)) *next = input_of(column.value(row), type, field, rows.sheet);
          ++next;
        }
      }
    });
  }

  void forget_model() override { binding_.forget_model(); }

 private:
  Binding binding_;
};

class RowFeatures final : public Features {
 public:
  void fill(const FeatureRows& rows) override {
    for (std::size_t at = 0; at < rows.rows.size(); ++at) {
      HeapTupleHeader row =
          call([&] { return DatumGetHeapTupleHeader(rows.arguments[0].value(rows.rows[at])); });
      TupleDesc descriptor = call([&] {
        return lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(row), HeapTupleHeaderGetTypMod(row));
      });
      Binding& binding = binding_for(descriptor);
      binding.bind(rows);
      call([&] {
        HeapTupleData tuple{HeapTupleHeaderGetDatumLength(row), {}, InvalidOid, row};
        for (std::size_t i = 0; i < rows.model.inputs().size(); ++i) {
          const Field& field = rows.model.inputs()[i];
          bool is_null = false;
          const Datum value = heap_getattr(&tuple, binding.place(i) + 1, descriptor, &is_null);
          if (is_null) continue;
          rows.sheet[field.slot][at] =
              input_of(value, binding.type(binding.place(i)), field, rows.sheet);
        }
        ReleaseTupleDesc(descriptor);
      });
    }
  }

  void forget_model() override { binding_.reset(); }

 private:
  Binding& binding_for(TupleDesc descriptor) {
    const uint64 identity = call(
        [&] { return assign_record_type_identifier(descriptor->tdtypeid, descriptor->tdtypmod); });
    if (binding_ && identity == identity_) return *binding_;
    std::vector<FeatureColumn> columns;
    for (int i = 0; i < descriptor->natts; ++i) {
      const FormData_pg_attribute* each = TupleDescAttr(descriptor, i);
      columns.push_back({NameStr(each->attname), each->attisdropped ? InvalidOid : each->atttypid});
    }
    identity_ = identity;
    return binding_.emplace(Container::kRow, std::move(columns));
  }

  std::optional<Binding> binding_;
  uint64 identity_ = 0;
};

// Where each value says for itself what it has. `read` raises.
class ValueFeatures final : public Features {
 public:
  using Read = void (*)(Datum value, const FeatureRows& rows, std::size_t at);
  explicit ValueFeatures(Read read) : read_(read) {}

  void fill(const FeatureRows& rows) override {
    call([&] {
      for (std::size_t at = 0; at < rows.rows.size(); ++at)
        read_(rows.arguments[0].value(rows.rows[at]), rows, at);
    });
  }

 private:
  Read read_;
};

void read_array(Datum value, const FeatureRows& rows, std::size_t at) {
  ArrayType* array = DatumGetArrayTypeP(value);
  require_count(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)), rows,
                ERRCODE_INVALID_PARAMETER_VALUE);
  const Oid type = getBaseType(ARR_ELEMTYPE(array));
  ArrayIterator items = array_create_iterator(array, 0, nullptr);
  for (const Field& field : rows.model.inputs()) {
    NullableDatum item;
    array_iterate(items, &item.value, &item.isnull);
    if (!item.isnull) rows.sheet[field.slot][at] = input_of(item.value, type, field, rows.sheet);
  }
}

void read_jsonb(Datum value, const FeatureRows& rows, std::size_t at) {
  JsonbContainer* root = &DatumGetJsonbP(value)->root;
  if (JsonContainerIsScalar(root)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("features in JSON must be an object or an array"));
  }
  const bool is_object = JsonContainerIsObject(root);
  if (!is_object) require_count(JsonContainerSize(root), rows, ERRCODE_INVALID_PARAMETER_VALUE);
  uint32 index = 0;
  for (const Field& field : rows.model.inputs()) {
    JsonbValue room;
    const JsonbValue* found =
        is_object ? getKeyJsonValueFromContainer(root, field.name.data(),
                                                 static_cast<int>(field.name.size()), &room)
                  : getIthJsonbValueFromContainer(root, index++);
    rows.sheet[field.slot][at] = input_of(found, field, rows.sheet);
  }
}

void read_json_text(Datum value, const FeatureRows& rows, std::size_t at) {
  read_jsonb(DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(value))), rows, at);
}

}  // namespace

std::unique_ptr<Features> features_in_value(Oid type) {
  const Oid base = call([&] { return getBaseType(type); });
  if (base == JSONBOID) return std::make_unique<ValueFeatures>(read_jsonb);
  if (base == JSONOID || base == TEXTOID) return std::make_unique<ValueFeatures>(read_json_text);
  if (call([&] { return type_is_rowtype(base); })) return std::make_unique<RowFeatures>();
  call([&] {
    if (type_is_array(base)) return;
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("weir.predict() cannot take features of the type %s", format_type_be(type)),
            errhint("Give it a jsonb, a row or an array."));
  });
  return std::make_unique<ValueFeatures>(read_array);
}

std::unique_ptr<Features> features_in_columns(Container container,
                                              std::vector<FeatureColumn> columns) {
  return std::make_unique<ColumnFeatures>(Binding(container, std::move(columns)));
}

}  // namespace weir::pg
