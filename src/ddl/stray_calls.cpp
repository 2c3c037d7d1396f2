#include "ddl/stray_calls.h"

#include <string_view>

#include "catalog/schema.h"
#include "ddl/changes_syntax.h"
#include "ddl/window_arguments.h"
#include "pg/nodes.h"

extern "C" {
#include "catalog/namespace.h"
#include "parser/scansup.h"
}

namespace weir::ddl {
namespace {

// Spares nearly every statement the walk: whether one of the names stands before a parenthesis.
bool may_have_call(std::string_view text) {
  for (size_t open = text.find('('); open != text.npos; open = text.find('(', open + 1)) {
    size_t end = open;
    while (end > 0 && scanner_isspace(text[end - 1])) --end;
    char name[NAMEDATALEN] = {};
    char* start = &name[NAMEDATALEN - 1];
    for (; end > 0 && start > name; --end) {
      const char letter = static_cast<char>(pg_ascii_tolower(text[end - 1]));
      if ((letter < 'a' || letter > 'z') && letter != '_') break;
      *--start = letter;
    }
    if (strcmp(start, "changes") == 0 || window_form_named(start) != nullptr) return true;
  }
  return false;
}

// With one argument, the server could take the call for a cast or a column.
bool can_only_be_window(const FuncCall* call) {
  return window_form_of(call) != nullptr && list_length(call->args) > 1 &&
         OidIsValid(catalog::internal_schema()) &&
         FuncnameGetCandidates(call->funcname, -1, NIL, false, false, false, true) == nullptr &&
         WindowSource::named_by(source_argument(call), {});
}

struct Search {
  const char* text;

  bool operator()(Node* node) {
    if (node == nullptr) return false;
    if (IsA(node, RangeFunction)) {
      const auto* call = pg::as<FuncCall>(
          linitial(pg::as<List>(linitial(pg::as<RangeFunction>(node)->functions))));
      if (IsA(call, FuncCall)) check(call);
    }
    return pg::walk_raw_children(node, *this);
  }

  void check(const FuncCall* call) const {
    if (can_only_be_changes(call)) {
      refuse(call, "To get the changes in a client, call weir.subscribe() and weir.poll().");
    } else if (can_only_be_window(call)) {
      refuse(call,
             "In plain SQL, write FROM t, weir.tumble(t.ts, size) or weir.hop(t.ts, slide, "
             "size).");
    }
  }

  [[noreturn]] void refuse(const FuncCall* call, const char* alternative) const {
    ParseState* errors = make_parsestate(nullptr);
    errors->p_sourcetext = text;
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("%s() works only in the FROM of a continuous query", strVal(llast(call->funcname))),
        errhint("Use it in CREATE CONTINUOUS VIEW or TRANSFORM. %s", alternative),
        parser_errposition(errors, call->location));
  }
};

}  // namespace

void refuse_stray_calls(Node* select, const char* text) {
  if (text != nullptr && may_have_call(text)) Search{text}(select);
}

}  // namespace weir::ddl
