#include "ddl/window_arguments.h"

#include <algorithm>
#include <array>

#include "catalog/stream.h"
#include "pg/nodes.h"
#include "pg/own_functions.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

constexpr const char* kSource = "s";
constexpr const char* kTime = "ts";
constexpr const char* kInterval = "'5 minutes'";
constexpr WindowParameter kSize{"size", INTERVALOID, true, kInterval};
constexpr WindowParameter kOrigin{"origin", TIMESTAMPTZOID, false, "'2024-01-01 06:00'"};
constexpr WindowParameter kZone{"timezone", TEXTOID, false, "'Europe/Paris'"};
constexpr WindowParameter kPartition{"partition_by", RECORDOID, false, nullptr};

constexpr std::array kTumble{kSize, kOrigin, kZone};
constexpr std::array kHop{WindowParameter{"slide", INTERVALOID, true, kInterval}, kSize, kOrigin,
                          kZone};
constexpr std::array kSession{WindowParameter{"gap", INTERVALOID, true, kInterval}, kPartition};
constexpr std::array kSliding{kSize, WindowParameter{"slide", INTERVALOID, false, kInterval}};
constexpr std::array kRows{WindowParameter{"n", INT8OID, true, "100"}, kPartition};
constexpr std::array kTilt{
    WindowParameter{"levels", INTERVALARRAYOID, true, "ARRAY['15 min', '1 hour']"}, kOrigin, kZone};

constexpr std::array kBounds{"window_start", "window_end"};
constexpr std::array kLevelBounds{"window_start", "window_end", "granularity"};
constexpr std::array kBatchNumber{"batch_number"};

constexpr std::array<WindowForm, 8> kForms{{{"tumble", true, kTumble, kBounds},
                                            {"hop", true, kHop, kBounds},
                                            {"session", true, kSession, kBounds},
                                            {"sliding", true, kSliding, {}},
                                            {"last_rows", false, kRows, {}},
                                            {"first_rows", false, kRows, {}},
                                            {"batch_rows", false, kRows, kBatchNumber},
                                            {"tilt", true, kTilt, kLevelBounds}}};

const char* usage_of(const WindowForm& form) {
  const char* usage = psprintf("Write %s(%s,%s", form.name, kSource, form.has_time ? " [ts,]" : "");
  for (const WindowParameter& parameter : form.parameters) {
    const bool is_first = &parameter == form.parameters.data();
    usage = parameter.required ? psprintf("%s%s %s", usage, is_first ? "" : ",", parameter.name)
                               : psprintf("%s [, %s => ...]", usage, parameter.name);
  }
  return psprintf("%s), where s is a stream, or a WITH query or plain view of one.", usage);
}

bool is_time_type(Oid type) { return type == TIMESTAMPTZOID || type == TIMESTAMPOID; }

Node* make_cast(Node* value, Oid type) {
  auto* cast = makeNode(TypeCast);
  cast->arg = value;
  cast->typeName = makeTypeNameFromOid(type, -1);
  cast->location = -1;
  return pg::as(cast);
}

List* weir_name(const char* name) {
  return list_make2(makeString(pstrdup("weir")), makeString(pstrdup(name)));
}

class Binder {
 public:
  Binder(const WindowForm& form, const FuncCall* call, const WindowSource& source,
         const Scope& scope)
      : form_(form), call_(call), source_(source), scope_(scope) {}

  List* bind() {
    List* positional = NIL;
    for (Node* argument : pg::each<Node>(call_->args)) {
      if (IsA(argument, NamedArgExpr)) {
        bind_named(pg::as<NamedArgExpr>(argument));
      } else if (argument == linitial(call_->args)) {
        source_name_ = argument;
      } else if (has_named_) {
        fail(ERRCODE_SYNTAX_ERROR, argument, "positional argument cannot follow named argument");
      } else {
        positional = lappend(positional, argument);
      }
    }
    bind_positional(positional);

    List* arguments = form_.has_time ? list_make1(checked_time()) : NIL;
    for (const WindowParameter& parameter : form_.parameters) {
      if (Node* value = value_of(parameter)) {
        arguments = lappend(arguments, passed(parameter, converted(parameter, value)));
      }
    }
    return arguments;
  }

 private:
  [[noreturn]] void fail(int sqlstate, const void* place, const char* message,
                         const char* hint = nullptr) const {
    ereport(ERROR, errcode(sqlstate), errmsg("%s", message),
            errhint("%s", hint != nullptr ? hint : usage_of(form_)),
            parser_errposition(scope_.errors, exprLocation(pg::as(place))));
  }

  Node*& value_of(const WindowParameter& parameter) {
    return values_[&parameter - form_.parameters.data()];
  }

  // A plain string or NULL takes whichever type it is asked to.
  [[nodiscard]] Oid type_of(Node* value) const {
    const auto* literal = IsA(value, A_Const) ? pg::as<A_Const>(value) : nullptr;
    if (literal != nullptr && (literal->isnull || IsA(&literal->val, String))) return UNKNOWNOID;
    return getBaseType(source_.type_of(value));
  }

  void set(Node*& slot, const char* name, Node* value) const {
    if (slot != nullptr) {
      fail(ERRCODE_SYNTAX_ERROR, value,
           psprintf("the %s of %s() is given more than once", name, form_.name));
    }
    slot = value;
  }

  void bind_named(const NamedArgExpr* argument) {
    has_named_ = true;
    Node* value = pg::as(argument->arg);
    if (strcmp(argument->name, kSource) == 0) return set(source_name_, "source", value);
    if (form_.has_time && strcmp(argument->name, kTime) == 0) return set(time_, "time", value);
    for (const WindowParameter& parameter : form_.parameters) {
      if (strcmp(argument->name, parameter.name) == 0) {
        return set(value_of(parameter), parameter.name, value);
      }
    }
    fail(ERRCODE_UNDEFINED_FUNCTION, argument,
         psprintf("%s() has no argument named \"%s\"", form_.name, argument->name));
  }

  // Optional arguments are always named, so the time is there if there is one argument to spare.
  void bind_positional(const List* positional) {
    std::span<Node*> rest = pg::each<Node>(positional);
    const auto is_missing = [&](const WindowParameter& parameter) {
      return parameter.required && value_of(parameter) == nullptr;
    };
    if (form_.has_time && !rest.empty() && !IsA(rest[0], A_ArrayExpr)) {
      const Oid type = type_of(rest[0]);
      const bool has_spare = std::ssize(rest) > std::ranges::count_if(form_.parameters, is_missing);
      if (is_time_type(type) || (has_spare && type != UNKNOWNOID && type != INTERVALOID)) {
        set(time_, "time", rest[0]);
        rest = rest.subspan(1);
      }
    }
    for (std::size_t i = 0; i < rest.size(); ++i) {
      if (i >= form_.parameters.size() || !form_.parameters[i].required) {
        fail(ERRCODE_UNDEFINED_FUNCTION, rest[i],
             psprintf("%s() has too many positional arguments", form_.name));
      }
      set(values_[i], form_.parameters[i].name, rest[i]);
    }
    if (const auto missing = std::ranges::find_if(form_.parameters, is_missing);
        missing != form_.parameters.end()) {
      fail(ERRCODE_UNDEFINED_FUNCTION, call_,
           psprintf("the %s of %s() is missing", missing->name, form_.name));
    }
  }

  Node* checked_time() {
    if (time_ == nullptr) return own_time();
    time_type_ = type_of(time_);
    if (!is_time_type(time_type_)) {
      fail(ERRCODE_DATATYPE_MISMATCH, time_,
           psprintf("the time of %s() must be of type timestamptz or timestamp, not %s", form_.name,
                    format_type_be(time_type_)),
           "Convert it with a cast or to_timestamp(), or leave it out to use the stream's own "
           "time.");
    }
    return time_;
  }

  Node* own_time() {
    const Oid stream = source_.stream();
    const char* column =
        catalog::is_stream(stream) ? catalog::stream_options(stream).event_time : nullptr;
    time_type_ = column == nullptr ? TIMESTAMPTZOID
                                   : getBaseType(get_atttype(stream, get_attnum(stream, column)));
    auto* null = makeNode(A_Const);
    null->isnull = true;
    null->location = -1;
    return pg::as(makeFuncCall(pg::hidden_function_name("stream_time"),
                               list_make1(make_cast(pg::as(null), time_type_)),
                               COERCE_EXPLICIT_CALL, -1));
  }

  Node* converted(const WindowParameter& parameter, Node* value) const {
    if (parameter.type == RECORDOID) {
      if (!IsA(value, A_Const)) return value;
      fail(ERRCODE_INVALID_PARAMETER_VALUE, value,
           psprintf("the %s of %s() must not be a constant", parameter.name, form_.name),
           "Name a column without quotes, or several as (a, b).");
    }
    if (parameter.type == INTERVALARRAYOID && IsA(value, A_ArrayExpr)) {
      return make_cast(value, INTERVALARRAYOID);
    }
    const Oid wanted = parameter.type == TIMESTAMPTZOID ? time_type_ : parameter.type;
    const Oid type = type_of(value);
    // A cast to timestamptz would depend on TimeZone.
    const bool fits = wanted == TIMESTAMPTZOID
                          ? type == wanted || type == UNKNOWNOID
                          : can_coerce_type(1, &type, &wanted, COERCION_IMPLICIT);
    if (!fits) {
      fail(ERRCODE_DATATYPE_MISMATCH, value,
           psprintf("the %s of %s() must be of type %s, not %s", parameter.name, form_.name,
                    format_type_be(wanted), format_type_be(type)),
           psprintf("Write it as a literal, such as %s.", parameter.example));
    }
    return value;
  }

  static Node* passed(const WindowParameter& parameter, Node* value) {
    if (parameter.required) return value;
    auto* named = makeNode(NamedArgExpr);
    named->name = pstrdup(parameter.name);
    named->arg = pg::as<Expr>(value);
    named->argnumber = -1;
    named->location = -1;
    return pg::as(named);
  }

  const WindowForm& form_;
  const FuncCall* call_;
  const WindowSource& source_;
  const Scope& scope_;
  bool has_named_ = false;
  Node* source_name_ = nullptr;
  Node* time_ = nullptr;
  Oid time_type_ = InvalidOid;
  std::array<Node*, kHop.size()> values_{};
};

}  // namespace

const WindowForm* window_form_named(const char* name) {
  const auto* form = std::ranges::find_if(
      kForms, [&](const WindowForm& each) { return strcmp(each.name, name) == 0; });
  return form == kForms.end() ? nullptr : form;
}

const WindowForm* window_form_of(const FuncCall* call) {
  const char* name = strVal(llast(call->funcname));
  if (list_length(call->funcname) != 1 && !equal(call->funcname, weir_name(name))) return nullptr;
  return window_form_named(name);
}

Node* source_argument(const FuncCall* call) {
  if (call->args != NIL && !IsA(linitial(call->args), NamedArgExpr)) {
    return pg::as(linitial(call->args));
  }
  for (const NamedArgExpr* argument : pg::each<NamedArgExpr>(call->args)) {
    if (IsA(argument, NamedArgExpr) && strcmp(argument->name, kSource) == 0) {
      return pg::as(argument->arg);
    }
  }
  return nullptr;
}

void refuse_source(const WindowForm& form, const FuncCall* call, const Scope& scope) {
  const Node* argument = source_argument(call);
  const int location = exprLocation(argument != nullptr ? argument : pg::as(call));
  if (argument == nullptr || !IsA(argument, ColumnRef)) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("the first argument of %s() must be the name of its source", form.name),
            errhint("%s", usage_of(form)), parser_errposition(scope.errors, location));
  }
  const char* name = NameListToString(pg::as<ColumnRef>(argument)->fields);
  if (!WindowSource::named_by(argument, scope)) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation \"%s\" does not exist", name),
            errhint("%s", usage_of(form)), parser_errposition(scope.errors, location));
  }
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("%s() needs a stream, and \"%s\" neither is one nor reads one", form.name, name),
          errhint("For the windows of a table, write FROM t, weir.tumble(t.ts, size) or "
                  "weir.hop(t.ts, slide, size)."),
          parser_errposition(scope.errors, location));
}

FuncCall* stored_call(const WindowForm& form, const FuncCall* call, const WindowSource& source,
                      const Scope& scope) {
  // The copy keeps DISTINCT, VARIADIC and the like, for the server to refuse.
  FuncCall* stored = pg::copy(call);
  stored->funcname = weir_name(form.name);
  stored->args = Binder(form, call, source, scope).bind();
  return stored;
}

}  // namespace weir::ddl
