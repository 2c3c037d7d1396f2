#include "ddl/window_columns.h"

#include <algorithm>

#include "pg/nodes.h"

extern "C" {
#include "nodes/makefuncs.h"
#include "parser/parsetree.h"
}

namespace weir::ddl {
namespace {

ResTarget* make_column(const char* relation, const char* column, const char* name) {
  List* fields = list_make2(makeString(pstrdup(relation)), makeString(pstrdup(column)));
  return make_target(make_column_name(fields, -1), pstrdup(name));
}

// A WITH query may have two columns of one name, which only an alias can tell apart.
List* distinct_names(const List* names) {
  List* distinct = NIL;
  for (String* name : pg::each<String>(names)) {
    const bool repeats = std::ranges::count_if(pg::each<String>(names), [&](const String* other) {
                           return equal(name, other);
                         }) > 1;
    distinct = lappend(distinct,
                       repeats ? makeString(psprintf("?column%d?", list_length(distinct))) : name);
  }
  return distinct;
}

// A window is known in the analyzed query by where its call was typed.
int location_of(const SelectStmt* window) {
  const List* functions = lsecond_node(RangeFunction, window->fromClause)->functions;
  return linitial_node(FuncCall, linitial_node(List, functions))->location;
}

bool is_window_at(const RangeTblEntry* entry, int location) {
  if (entry->rtekind != RTE_SUBQUERY || list_length(entry->subquery->rtable) != 2) return false;
  const List* functions = lsecond_node(RangeTblEntry, entry->subquery->rtable)->functions;
  const Node* call =
      functions == NIL ? nullptr : linitial_node(RangeTblFunction, functions)->funcexpr;
  return call != nullptr && IsA(call, FuncExpr) && pg::as<FuncExpr>(call)->location == location;
}

// A join's whole row has all the columns under it, and its alias names them by position.
bool needs_every_column(const Query* level, const Var* var) {
  return var->varattno == InvalidAttrNumber &&
         rt_fetch(var->varno, level->rtable)->rtekind == RTE_JOIN;
}

bool has_column_aliases(const RangeTblEntry* entry) {
  return entry->rtekind == RTE_JOIN && entry->alias != nullptr && entry->alias->colnames != NIL;
}

// Adds the numbers of the columns that one query level reads of a window in its FROM. 0 means all.
Bitmapset* add_columns_read(Bitmapset* read, const Query* level, int location) {
  const std::span<RangeTblEntry*> entries = pg::each<RangeTblEntry>(level->rtable);
  const auto is_window = [&](const RangeTblEntry* entry) { return is_window_at(entry, location); };
  if (std::ranges::none_of(entries, is_window)) return read;
  if (std::ranges::any_of(entries, has_column_aliases)) return bms_add_member(read, 0);
  // A join lists all the columns under it, but the Vars that read them go past it.
  for (RangeTblEntry* entry : entries) entry->joinaliasvars = NIL;
  pg::any_node(level, [&](Node* node, Index depth) {
    const auto* var = pg::as<Var>(node);
    if (IsA(node, Var) && var->varlevelsup == depth - 1 &&
        (is_window(entries[var->varno - 1]) || needs_every_column(level, var))) {
      read = bms_add_member(read, var->varattno);
    }
    return false;
  });
  return read;
}

}  // namespace

Node* make_window(const WindowForm& form, const WindowSource& source, FuncCall* call,
                  Alias* alias) {
  RangeVar* relation = pg::copy(source.name());
  const List* names = source.column_names();
  List* distinct = distinct_names(names);
  if (!equal(names, distinct)) relation->alias = makeAlias(relation->relname, distinct);

  auto* function = makeNode(RangeFunction);
  function->lateral = true;
  function->functions = list_make1(list_make2(call, NIL));
  function->alias = makeAlias(strcmp(relation->relname, "w") == 0 ? "w_1" : "w", NIL);

  List* targets = NIL;
  for (int i = 0; i < list_length(names); ++i) {
    const char* name = strVal(list_nth(names, i));
    if (std::ranges::none_of(form.columns,
                             [&](const char* own) { return strcmp(own, name) == 0; })) {
      targets =
          lappend(targets, make_column(relation->relname, strVal(list_nth(distinct, i)), name));
    }
  }
  for (const char* own : form.columns) {
    targets = lappend(targets, make_column(function->alias->aliasname, own, own));
  }

  // The alias's names go by position, which is about to change. The server refuses too many.
  alias = alias != nullptr ? pg::copy(alias) : makeAlias(relation->relname, NIL);
  if (list_length(alias->colnames) <= list_length(targets)) {
    for (int i = 0; i < list_length(alias->colnames); ++i) {
      list_nth_node(ResTarget, targets, i)->name = strVal(list_nth(alias->colnames, i));
    }
    alias->colnames = NIL;
  }
  return make_subquery(make_select(targets, list_make2(relation, function)), alias);
}

void drop_unused_columns(const List* windows, Query* query) {
  for (const RangeSubselect* subquery : pg::each<RangeSubselect>(windows)) {
    auto* window = pg::as<SelectStmt>(subquery->subquery);
    Bitmapset* read = nullptr;
    pg::any_node(query, [&](Node* node, Index) {
      if (IsA(node, Query)) read = add_columns_read(read, pg::as<Query>(node), location_of(window));
      return false;
    });
    if (bms_is_member(0, read)) continue;
    List* kept = NIL;
    int number = 0;
    for (ResTarget* target : pg::each<ResTarget>(window->targetList)) {
      if (bms_is_member(++number, read)) kept = lappend(kept, target);
    }
    window->targetList = kept;
  }
}

}  // namespace weir::ddl
