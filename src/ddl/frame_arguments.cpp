#include "ddl/frame_arguments.h"

#include <algorithm>

#include "catalog/settings.h"
#include "pg/identity.h"
#include "pg/json.h"
#include "pg/nodes.h"
#include "pg/transaction.h"

extern "C" {
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace weir::ddl {
namespace {

constexpr int kMaxArgumentBytes = 1 << 20;
constexpr int kShownBytes = 200;

const char* shown(const JsonbValue* value) {
  const char* text = pg::json_spelling(value);
  const int length = static_cast<int>(strlen(text));
  return length <= kShownBytes ? text
                               : psprintf("%.*s...", pg_mbcliplen(text, length, kShownBytes), text);
}

template <typename Range, typename Spell>
const char* listed(const Range& items, Spell spell) {
  StringInfo text = makeStringInfo();
  for (const auto& item : items)
    appendStringInfo(text, "%s%s", text->len > 0 ? ", " : "", spell(item));
  return text->data;
}

const char* as_sentence(const char* message) {
  return psprintf("%c%s.", pg_ascii_toupper(*message), message + 1);
}

bool is_about_a_value(int sqlstate) {
  const int category = ERRCODE_TO_CATEGORY(sqlstate);
  return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
         category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION;
}

// What the type's input function is to read. Null if the JSON has the wrong shape for it.
const char* input_text(const JsonbValue* value, Oid type) {
  const Oid base = getBaseType(type);
  if (base == JSONOID || base == JSONBOID) return pg::json_spelling(value);
  if (value->type != jbvBinary) return pg::json_text(value);
  if (!pg::is_json_array(value) || !type_is_array(base)) return nullptr;
  ArrayBuildState* elements = initArrayResult(TEXTOID, CurrentMemoryContext, false);
  for (const pg::JsonMember& element : pg::json_members(value)) {
    const char* text = input_text(element.value, get_element_type(base));
    if (text == nullptr) return nullptr;
    accumArrayResult(elements, CStringGetTextDatum(text), element.value->type == jbvNull, TEXTOID,
                     CurrentMemoryContext);
  }
  return OidOutputFunctionCall(F_ARRAY_OUT, makeArrayResult(elements, CurrentMemoryContext));
}

// A domain only checks the value. A constant of it would come back from a dump as a cast, and the
// query could then plan to other tables.
Const* constant_of(const char* text, Oid type, int32 typmod) {
  Oid input = InvalidOid;
  Oid argument = InvalidOid;
  getTypeInputInfo(type, &input, &argument);
  const Oid base = getBaseType(type);
  Const* constant = makeNullConst(base, -1, get_typcollation(base));
  const Datum value = OidInputFunctionCall(input, const_cast<char*>(text), argument, typmod);
  if (text == nullptr) return constant;
  constant->constisnull = false;
  constant->constvalue =
      constant->constlen == -1 ? PointerGetDatum(PG_DETOAST_DATUM(value)) : value;
  return constant;
}

int compare(const Const* left, const Const* right) {
  TypeCacheEntry* type = lookup_type_cache(left->consttype, TYPECACHE_CMP_PROC_FINFO);
  return DatumGetInt32(FunctionCall2Coll(&type->cmp_proc_finfo, left->constcollid, left->constvalue,
                                         right->constvalue));
}

const char* quoted_text(const Const* value) {
  if (value == nullptr || value->constisnull) return "NULL";
  Oid output = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(value->consttype, &output, &is_varlena);
  return quote_literal_cstr(OidOutputFunctionCall(output, value->constvalue));
}

const char* literal_sql(const Const* value) {
  if (value == nullptr) return "NULL";
  return psprintf("%s::%s", quoted_text(value), format_type_with_typemod(value->consttype, -1));
}

// InvalidOid unless the call is as placeholder_sql() writes it.
Oid declared_type(const FuncExpr* placeholder) {
  const Const* type = pg::each<Const>(placeholder->args)[1];
  if (!IsA(type, Const) || type->constisnull) return InvalidOid;
  const Oid declared = DatumGetObjectId(type->constvalue);
  return getBaseType(declared) == placeholder->funcresulttype ? declared : InvalidOid;
}

}  // namespace

const char* placeholder_sql(const FrameParameter& parameter) {
  const Oid type =
      DatumGetObjectId(DirectFunctionCall1(regtypein, CStringGetDatum(parameter.type)));
  if (!get_typisdefined(type) || get_typtype(type) == TYPTYPE_PSEUDO) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("parameter \"%s\" cannot be of type %s", parameter.name, parameter.type),
            errhint("Use a type that a column can have."));
  }
  const Oid base = getBaseType(type);
  return psprintf("(weir_internal.argument(%s, %s, CAST(NULL AS %s)))",
                  quote_literal_cstr(parameter.name), quote_literal_cstr(format_type_be(type)),
                  base == type ? parameter.type : format_type_with_typemod(base, -1));
}

FrameArguments::FrameArguments(const catalog::Frame& frame)
    : frame_(frame), parameters_(read_parameters(frame)) {
  while (slots_.size() < parameters_.size()) slots_.push_back({});
  // A type is the one that was meant when the frame was stored, whatever its name is now.
  pg::any_node(frame.variants == NIL ? nullptr : linitial(frame.variants), [&](Node* node, Index) {
    if (const FrameParameter* parameter = parameter_at(node)) {
      slot(*parameter).type = declared_type(pg::as<FuncExpr>(node));
      slot(*parameter).typmod = exprTypmod(pg::as(llast(pg::as<FuncExpr>(node)->args)));
    }
    return false;
  });
  const pg::SavedIdentity saved =
      pg::become(GetUserId(), catalog::settings_for(frame.settings, GetUserId()));
  for (const FrameParameter& parameter : parameters_) read_declaration(parameter);
  pg::restore(saved);
}

void FrameArguments::read_declaration(const FrameParameter& parameter) {
  Slot& own = slot(parameter);
  if (parameter.levels == NIL && !OidIsValid(own.type)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("{{%s}} is in a place that takes no value", parameter.name));
  }
  const auto bound = [&](const JsonbValue* value) -> Const* {
    if (value == nullptr) return nullptr;
    if (value->type == jbvNull) refuse(parameter, value, "A bound or a choice cannot be null.");
    if (!OidIsValid(lookup_type_cache(own.type, TYPECACHE_CMP_PROC)->cmp_proc))
      refuse(parameter, value, "Values of its type cannot be compared with a bound or a choice.");
    return read(parameter, value);
  };
  own.least = bound(parameter.least);
  own.greatest = bound(parameter.greatest);
  for (const JsonbValue* choice : pg::each<JsonbValue>(parameter.choices))
    own.choices = lappend(own.choices, bound(choice));
  if (parameter.otherwise != nullptr) set(parameter, parameter.otherwise);
  own.given = nullptr;
}

const FrameParameter* FrameArguments::parameter_at(const Node* node) const {
  const auto* call = pg::as<FuncExpr>(node);
  if (!catalog::is_placeholder(node)) return nullptr;
  const Const* name = pg::each<Const>(call->args)[0];
  const FrameParameter* parameter =
      IsA(name, Const) && !name->constisnull
          ? find_parameter(parameters_, TextDatumGetCString(name->constvalue))
          : nullptr;
  if (parameter == nullptr || parameter->levels != NIL || !OidIsValid(declared_type(call)) ||
      (OidIsValid(type_of(*parameter)) && type_of(*parameter) != declared_type(call))) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("a frame's query cannot call weir_internal.argument()"),
            errhint("Write {{name}}."));
  }
  return parameter;
}

const char* FrameArguments::what_it_takes(const FrameParameter& parameter) const {
  if (parameter.levels != NIL) {
    return psprintf("one of %s", listed(pg::each<const char>(parameter.levels),
                                        [](const char* each) { return psprintf("\"%s\"", each); }));
  }
  if (parameter.choices != NIL)
    return psprintf("one of %s", listed(pg::each<JsonbValue>(parameter.choices), shown));
  const Slot& own = slot(parameter);
  const char* text = psprintf("a value of type %s", format_type_with_typemod(own.type, own.typmod));
  if (parameter.least != nullptr) text = psprintf("%s, at least %s", text, shown(parameter.least));
  if (parameter.greatest != nullptr)
    text = psprintf("%s, at most %s", text, shown(parameter.greatest));
  return text;
}

void FrameArguments::refuse(const FrameParameter& parameter, const JsonbValue* value,
                            const char* detail) const {
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("parameter \"%s\" takes %s, not %s", parameter.name, what_it_takes(parameter),
                 shown(value)),
          detail == nullptr ? 0 : errdetail("%s", detail),
          err_generic_string(PG_DIAG_COLUMN_NAME, parameter.name));
}

Const* FrameArguments::read(const FrameParameter& parameter, const JsonbValue* value) const {
  const Slot& own = slot(parameter);
  const char* text = value->type == jbvNull ? nullptr : input_text(value, own.type);
  if (text == nullptr && value->type != jbvNull) refuse(parameter, value, nullptr);
  if (text != nullptr && strlen(text) > kMaxArgumentBytes)
    refuse(parameter, value, "An argument can have at most 1 MB.");
  Const* constant = nullptr;
  pg::entry([&] {
    const std::optional<pg::Error> error = pg::try_subtransaction(
        [&] { constant = pg::call([&] { return constant_of(text, own.type, own.typmod); }); });
    if (!error) return;
    if (is_about_a_value(error->sqlstate()))
      pg::call([&] { refuse(parameter, value, as_sentence(error->what())); });
    throw pg::Error(*error);
  });
  return constant;
}

void FrameArguments::set(const FrameParameter& parameter, const JsonbValue* value) {
  Slot& own = slot(parameter);
  own.given = value;
  if (parameter.levels != NIL) {
    const std::span levels = pg::each<const char>(parameter.levels);
    const auto found = std::ranges::find(levels, std::string_view(pg::json_text(value)));
    if (value->type != jbvString || found == levels.end()) refuse(parameter, value, nullptr);
    own.level = static_cast<int>(found - levels.begin());
    return;
  }
  const bool is_null = value->type == jbvNull;
  if (is_null && (parameter.otherwise == nullptr || parameter.otherwise->type != jbvNull))
    refuse(parameter, value, "Only a parameter whose default is null can be null.");
  own.value = read(parameter, value);
  if (is_null) return;
  const auto is_chosen = [&](const Const* choice) { return compare(own.value, choice) == 0; };
  if ((own.least != nullptr && compare(own.value, own.least) < 0) ||
      (own.greatest != nullptr && compare(own.value, own.greatest) > 0) ||
      (own.choices != NIL && std::ranges::none_of(pg::each<Const>(own.choices), is_chosen))) {
    refuse(parameter, value, nullptr);
  }
}

void FrameArguments::set_all(Jsonb* arguments) {
  const char* names = listed(parameters_, [](const FrameParameter& each) { return each.name; });
  const char* hint =
      parameters_.empty() ? "The frame has no parameters." : psprintf("It has: %s.", names);
  const JsonbValue* object = pg::json_value(arguments);
  if (!pg::is_json_object(object)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the arguments of frame \"%s\" must be a JSON object, with a key for each "
                   "parameter",
                   frame_.name),
            errhint("%s", hint));
  }
  for (const pg::JsonMember& member : pg::json_members(object)) {
    const FrameParameter* parameter = find_parameter(parameters_, member.key);
    if (parameter == nullptr) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("frame \"%s\" has no parameter \"%s\"", frame_.name, member.key),
              errhint("%s", hint));
    }
    set(*parameter, member.value);
  }
}

void FrameArguments::check_complete() const {
  for (const FrameParameter& parameter : parameters_) {
    if (slot(parameter).value != nullptr || slot(parameter).level >= 0) continue;
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("parameter \"%s\" is missing: it takes %s", parameter.name,
                   what_it_takes(parameter)),
            err_generic_string(PG_DIAG_COLUMN_NAME, parameter.name));
  }
}

void FrameArguments::assume(const FrameParameter& parameter, const char* text) {
  slot(parameter).value = constant_of(text, getBaseType(type_of(parameter)), -1);
}

void FrameArguments::set_variant(int variant) {
  for (const FrameParameter& parameter : parameters_) {
    if (parameter.levels != NIL)
      slot(parameter).level = place_in_variant(parameters_, parameter, variant);
  }
}

int FrameArguments::variant() const {
  int variant = 0;
  int stride = 1;
  for (const FrameParameter& parameter : parameters_) {
    if (parameter.levels == NIL) continue;
    variant += stride * slot(parameter).level;
    stride *= list_length(parameter.levels);
  }
  return variant;
}

Query* FrameArguments::select() const {
  if (list_length(frame_.variants) != count_variants(parameters_))
    elog(ERROR, "frame \"%s\" lacks some of its variants", frame_.name);
  return pg::replace_nodes(
      pg::copy(list_nth_node(Query, frame_.variants, variant())), [&](Node* node, Index) -> Const* {
        const FrameParameter* parameter = parameter_at(node);
        if (parameter == nullptr) return nullptr;
        const Const* value = slot(*parameter).value;
        return value != nullptr ? pg::copy(value)
                                : makeNullConst(exprType(node), -1, exprCollation(node));
      });
}

const char* FrameArguments::sql() const {
  pg::Array<const char*> values;
  for (const Slot& each : slots_) values.push_back(literal_sql(each.value));
  return fill_query(frame_, parameters_, variant(), values);
}

const char* FrameArguments::spelling() const {
  return psprintf("%d: %s", variant(),
                  listed(slots_, [](const Slot& each) { return quoted_text(each.value); }));
}

void FrameArguments::blame(const ErrorData& error) const {
  if (!is_about_a_value(error.sqlerrcode) && error.sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
    return;
  List* suspects = NIL;
  const auto suspect_all_in = [&](const void* tree) {
    pg::any_node(tree, [&](Node* node, Index) {
      const FrameParameter* parameter = parameter_at(node);
      if (parameter != nullptr && slot(*parameter).given != nullptr)
        suspects = list_append_unique_ptr(suspects, pg::as(parameter));
      return false;
    });
  };
  // Windows, limits and the parameters of sketches are what the planner checks.
  const Node* select = pg::as(list_nth(frame_.variants, variant()));
  pg::any_node(select, [&](Node* node, Index) {
    if (IsA(node, RangeTblFunction) || IsA(node, Aggref)) suspect_all_in(node);
    if (IsA(node, Query)) suspect_all_in(pg::as<Query>(node)->limitCount);
    return false;
  });
  if (suspects == NIL) suspect_all_in(select);
  if (suspects == NIL) return;
  const auto spell = [&](const FrameParameter* each) {
    return psprintf("\"%s\" = %s", each->name, shown(slot(*each).given));
  };
  const FrameParameter* only =
      list_length(suspects) == 1 ? pg::each<FrameParameter>(suspects)[0] : nullptr;
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("frame \"%s\" cannot run with parameter%s %s: %s", frame_.name,
                 only != nullptr ? "" : "s", listed(pg::each<FrameParameter>(suspects), spell),
                 error.message),
          error.detail == nullptr ? 0 : errdetail_internal("%s", error.detail),
          only == nullptr ? 0 : errhint("The parameter takes %s.", what_it_takes(*only)),
          only == nullptr ? 0 : err_generic_string(PG_DIAG_COLUMN_NAME, only->name));
}

}  // namespace weir::ddl
