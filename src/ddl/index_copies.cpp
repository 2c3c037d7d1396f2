// Takes a view's indexes along when it is replaced.

#include "catalog/schema.h"
#include "ddl/indexes.h"
#include "ddl/view_columns.h"
#include "pg/compat.h"
#include "pg/nodes.h"

extern "C" {
#include "access/attmap.h"
#include "access/table.h"
#include "access/xact.h"
#include "commands/comment.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

class Copier {
 public:
  Copier(Oid view, Oid definition, Relation table, const plan::TableLayout& layout)
      : view_(view), definition_(definition), table_(table), layout_(&layout) {}

  IndexCopy copy(Relation index) {
    name_ = pstrdup(RelationGetRelationName(index));
    AttrMap* same = make_attrmap(RelationGetNumberOfAttributes(table_));
    for (int i = 0; i < same->maplen; ++i) same->attnums[i] = static_cast<AttrNumber>(i + 1);
    IndexStmt* statement = generateClonedIndexStmt(nullptr, index, same, nullptr);
    statement->idxcomment = GetComment(RelationGetRelid(index), RelationRelationId, 0);
    move(statement->indexParams);
    move(statement->indexIncludingParams);

    List* conditions = NIL;
    for (Expr* term : pg::each<Expr>(make_ands_implicit(pg::as<Expr>(statement->whereClause)))) {
      if (!is_of_hidden_rows(term)) conditions = lappend(conditions, moved(pg::as(term)));
    }
    statement->whereClause = conditions == NIL ? nullptr : pg::as(make_ands_explicit(conditions));
    leave_out_hidden_rows(statement, *layout_);
    return {name_, statement};
  }

 private:
  [[nodiscard]] bool is_of_hidden_rows(const Expr* term) const {
    return pg::any_node(term, [&](Node* node, Index) {
      return IsA(node, Var) && get_attname(view_, pg::as<Var>(node)->varattno, true) == nullptr;
    });
  }

  void move(const List* elements) const {
    for (IndexElem* element : pg::each<IndexElem>(elements)) {
      element->expr = moved(element->expr);
      if (element->name == nullptr) continue;
      const AttrNumber column = moved(get_attnum(RelationGetRelid(table_), element->name));
      element->name = pstrdup(layout_->columns[column - 1].name);
    }
  }

  Node* moved(const Node* expression) const {
    return pg::replace_nodes(expression, [&](Node* node, Index) -> Var* {
      if (!IsA(node, Var)) return nullptr;
      Var* var = pg::copy(pg::as<Var>(node));
      var->varattno = var->varattnosyn = moved(var->varattno);
      return var;
    });
  }

  [[nodiscard]] AttrNumber moved(AttrNumber column) const {
    const char* name = get_attname(view_, column, true);
    const AttrNumber found = name == nullptr ? 0 : get_attnum(definition_, name);
    if (found > 0 && have_same_type(view_, column, definition_, found)) return found;
    ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("cannot drop or change column \"%s\" of continuous view \"%s\", because index "
                   "\"%s\" uses it",
                   name != nullptr ? name : get_attname(RelationGetRelid(table_), column, false),
                   get_rel_name(view_), name_),
            errhint("Drop the index first."));
  }

  Oid view_;
  Oid definition_;
  Relation table_;
  const plan::TableLayout* layout_;
  const char* name_ = nullptr;
};

}  // namespace

pg::Array<IndexCopy> plan_index_copies(Oid view, Oid definition, const plan::TableLayout& layout) {
  const char* storage = catalog::view_options(view).storage;
  // The lock keeps the indexes as they are, and lets steps and readers go on.
  Relation table = table_open(catalog::internal_relation(storage), ShareUpdateExclusiveLock);
  Copier copier(view, definition, table, layout);
  pg::Array<IndexCopy> copies;
  const List* indexes = RelationGetIndexList(table);
  for (int i = 0; i < list_length(indexes); ++i) {
    Relation index = index_open(list_nth_oid(indexes, i), AccessShareLock);
    const bool is_ours = std::string_view(RelationGetRelationName(index))
                             .starts_with(catalog::storage_relation_name(storage, ""));
    if (!is_ours && index->rd_index->indisvalid) copies.push_back(copier.copy(index));
    index_close(index, NoLock);
  }
  table_close(table, NoLock);
  return copies;
}

void build_index_copies(std::span<IndexCopy> copies, Oid table) {
  for (IndexCopy& copy : copies) {
    copy.statement->relation =
        makeRangeVar(pstrdup(catalog::kInternalSchema), get_rel_name(table), -1);
    copy.statement->idxname =
        psprintf("%s$copy%d", get_rel_name(table), static_cast<int>(&copy - copies.data()));
    copy.index = pg::define_index(table, copy.statement).objectId;
    CommandCounterIncrement();
  }
}

void name_index_copies(std::span<const IndexCopy> copies) {
  for (const IndexCopy& copy : copies) {
    RenameRelationInternal(copy.index, copy.name, true, true);
    CommandCounterIncrement();
  }
}

}  // namespace weir::ddl
