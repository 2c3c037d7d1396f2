#include "catalog/frame.h"

#include <algorithm>

#include "catalog/options.h"
#include "catalog/rules.h"
#include "catalog/schema.h"
#include "catalog/view.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/own_functions.h"
#include "pg/rows.h"

extern "C" {
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_cte.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteSupport.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace weir::catalog {
namespace {

constexpr int32 kFormat = 1;

bool is_in_frame_schema(Oid relation) {
  return get_rel_relkind(relation) == RELKIND_VIEW && get_rel_namespace(relation) == frame_schema();
}

Query* empty_select() {
  auto* select = makeNode(Query);
  select->commandType = CMD_SELECT;
  select->canSetTag = true;
  select->jointree = makeFromExpr(NIL, nullptr);
  return select;
}

void add_constant(Query* select, const char* name, Oid type, NullableDatum value) {
  Const* constant = makeNullConst(type, -1, get_typcollation(type));
  constant->constvalue = value.value;
  constant->constisnull = value.isnull;
  const auto number = static_cast<AttrNumber>(list_length(select->targetList) + 1);
  select->targetList = lappend(
      select->targetList, makeTargetEntry(pg::as<Expr>(constant), number, pstrdup(name), false));
}

void add_with_query(Query* select, const char* name, Query* inner) {
  auto* with = makeNode(CommonTableExpr);
  with->ctename = pstrdup(name);
  with->ctequery = pg::as(inner);
  with->location = -1;
  analyzeCTETargetList(make_parsestate(nullptr), with, inner->targetList);
  select->cteList = lappend(select->cteList, with);
}

// Null if there is no such constant.
const Const* find_constant(const Query* select, const char* name, Oid type) {
  for (const TargetEntry* target : pg::each<TargetEntry>(select->targetList)) {
    if (target->resjunk || strcmp(target->resname, name) != 0) continue;
    const auto* constant = pg::as<Const>(target->expr);
    if (IsA(constant, Const) && constant->consttype == type && !constant->constisnull)
      return constant;
  }
  return nullptr;
}

// Null if the view is gone. Unlike query_of_view(), it takes no lock.
const Query* peek_at_query(Oid view) {
  HeapTuple row =
      SearchSysCacheCopy2(RULERELNAME, ObjectIdGetDatum(view), CStringGetDatum(ViewSelectRuleName));
  if (row == nullptr) return nullptr;
  bool is_null = false;
  const Datum action = SysCacheGetAttr(RULERELNAME, row, Anum_pg_rewrite_ev_action, &is_null);
  return linitial_node(Query, static_cast<List*>(stringToNode(TextDatumGetCString(action))));
}

// One of the constants of link_to_frame(). Null if the view has just been dropped.
const Const* find_link(Oid shared_view, const char* name, Oid type) {
  DefElem* storage = find_option(stored_view_options(shared_view).ours, "storage");
  if (storage == nullptr) return nullptr;
  const Query* select =
      peek_at_query(find_internal_relation(storage_relation_name(strVal(storage->arg), "query")));
  if (select == nullptr || select->cteList == NIL) return nullptr;
  return find_constant(pg::as<Query>(llast_node(CommonTableExpr, select->cteList)->ctequery), name,
                       type);
}

bool shows_all_of(Oid view, const Query* select, Oid source) {
  const auto is_same_column = [&](const TargetEntry* target) {
    const char* name = get_attname(view, target->resno, true);
    return IsA(target->expr, Var) && pg::as<Var>(target->expr)->varattno == target->resno &&
           name != nullptr && get_attnum(source, name) == target->resno;
  };
  const auto columns = static_cast<AttrNumber>(list_length(select->targetList));
  return select->jointree->quals == nullptr && select->groupClause == NIL &&
         select->groupingSets == NIL && select->havingQual == nullptr &&
         select->distinctClause == NIL && select->limitCount == nullptr &&
         select->limitOffset == nullptr && select->windowClause == NIL &&
         get_attname(source, static_cast<AttrNumber>(columns + 1), true) == nullptr &&
         std::ranges::all_of(pg::each<TargetEntry>(select->targetList), is_same_column);
}

}  // namespace

Oid frame_schema() {
  return OidIsValid(internal_schema()) ? get_namespace_oid(kFrameSchema, true) : InvalidOid;
}

bool is_frame(Oid relation) {
  return is_in_frame_schema(relation) && !is_continuous_view(relation);
}

bool is_shared_view(Oid relation) {
  return is_in_frame_schema(relation) && is_continuous_view(relation);
}

List* all_frames() {
  List* frames = NIL;
  pg::scan_in_order(
      {DependRelationId,
       DependReferenceIndexId,
       {pg::index_key(1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(NamespaceRelationId)),
        pg::index_key(2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(frame_schema()))},
       SnapshotSelf},
      [&](pg::RowView link) {
        const Oid object = link.oid(Anum_pg_depend_objid);
        if (link.oid(Anum_pg_depend_classid) == RelationRelationId && is_frame(object))
          frames = lappend_oid(frames, object);
        return true;
      });
  return frames;
}

Oid find_frame(const char* name, bool may_be_missing) {
  const Oid frame =
      strlen(name) < NAMEDATALEN ? get_relname_relid(name, frame_schema()) : InvalidOid;
  if (is_frame(frame)) return frame;
  if (may_be_missing) return InvalidOid;
  ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("frame \"%s\" does not exist", name),
          errhint("weir.frames lists those that you may open."));
}

Oid lock_own_frame(const char* name, LOCKMODE mode) {
  for (Oid locked = InvalidOid;;) {
    const Oid frame = find_frame(name);
    if (!pg::owns_relation(frame)) {
      ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
              errmsg("must be owner of frame \"%s\"", name));
    }
    if (frame == locked) return frame;
    LockRelationOid(locked = frame, mode);
  }
}

std::optional<Frame> read_frame(Oid frame, bool with_variants) {
  Relation view = try_relation_open(frame, AccessShareLock);
  if (view == nullptr) return std::nullopt;
  // The constants are copied before anything can rebuild the cache's entry.
  const Query* select = get_view_query(view);
  const auto string = [&](const char* name) -> const char* {
    const Const* constant = find_constant(select, name, TEXTOID);
    return constant == nullptr ? nullptr : TextDatumGetCString(constant->constvalue);
  };
  const auto json = [&](const char* name) -> Jsonb* {
    const Const* constant = find_constant(select, name, JSONBOID);
    return constant == nullptr ? nullptr : DatumGetJsonbPCopy(constant->constvalue);
  };
  const Const* format = find_constant(select, "format", INT4OID);
  const bool is_known = format != nullptr && DatumGetInt32(format->constvalue) == kFormat;
  Frame result{pstrdup(RelationGetRelationName(view)),
               string("description"),
               string("help"),
               string("query"),
               string("settings"),
               json("parameters"),
               json("options"),
               NIL,
               frame,
               view->rd_rel->relowner};
  for (const CommonTableExpr* with : pg::each<CommonTableExpr>(select->cteList)) {
    if (with_variants) result.variants = lappend(result.variants, pg::copy(with->ctequery));
  }
  relation_close(view, AccessShareLock);
  if (is_known && result.query != nullptr && result.parameters != nullptr &&
      result.options != nullptr) {
    return result;
  }
  if (!with_variants) return std::nullopt;
  ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
          errmsg("%s was not made by weir.create_frame()", qualified_name(frame)),
          errhint("Drop it, and create the frame again."));
}

bool is_placeholder(const Node* node) { return pg::calls_own_function(node, "argument"); }

bool has_placeholder(const void* tree) {
  return pg::any_node(tree, [](const Node* node, Index) { return is_placeholder(node); });
}

Query* query_of_frame(const Frame& frame) {
  Query* select = empty_select();
  add_constant(select, "format", INT4OID, pg::datum(Int32GetDatum(kFormat)));
  add_constant(select, "description", TEXTOID, pg::text_datum(frame.description));
  add_constant(select, "help", TEXTOID, pg::text_datum(frame.help));
  add_constant(select, "query", TEXTOID, pg::text_datum(frame.query));
  add_constant(select, "settings", TEXTOID, pg::text_datum(frame.settings));
  add_constant(select, "parameters", JSONBOID, pg::datum(JsonbPGetDatum(frame.parameters)));
  add_constant(select, "options", JSONBOID, pg::datum(JsonbPGetDatum(frame.options)));
  for (Query* variant : pg::each<Query>(frame.variants))
    add_with_query(select, psprintf("weir$%d", list_length(select->cteList)), variant);
  return select;
}

void link_to_frame(Query* select, Oid frame, const char* edition) {
  Query* link = empty_select();
  add_constant(link, "frame", REGCLASSOID, pg::datum(ObjectIdGetDatum(frame)));
  add_constant(link, "edition", TEXTOID, pg::text_datum(edition));
  add_with_query(select, "weir$frame", link);
}

Query* as_with_query(Query* select) {
  Query* outer = empty_select();
  add_with_query(outer, "weir$query", select);
  return outer;
}

bool is_shared_view_of(Oid relation, Oid frame) {
  const Const* link =
      is_shared_view(relation) ? find_link(relation, "frame", REGCLASSOID) : nullptr;
  return link != nullptr && DatumGetObjectId(link->constvalue) == frame;
}

bool is_of_edition(Oid shared_view, const char* edition) {
  const Const* link = find_link(shared_view, "edition", TEXTOID);
  return link != nullptr && strcmp(TextDatumGetCString(link->constvalue), edition) == 0;
}

List* shared_views_of(Oid frame) {
  List* shared = NIL;
  const List* definitions = views_over(frame);
  for (int i = 0; i < list_length(definitions); ++i) {
    const Oid definition = list_nth_oid(definitions, i);
    const Oid view = is_internal(definition) ? user_of_storage(definition) : InvalidOid;
    // Any query can mention a frame.
    if (is_shared_view_of(view, frame)) shared = lappend_oid(shared, view);
  }
  return shared;
}

List* opened_views_of(Oid shared_view) {
  List* opened = NIL;
  const List* views = views_over(shared_view);
  for (int i = 0; i < list_length(views); ++i) {
    const Oid view = list_nth_oid(views, i);
    if (shared_view_behind(view) == shared_view) opened = lappend_oid(opened, view);
  }
  return opened;
}

Oid shared_view_behind(Oid relation) {
  if (get_rel_relkind(relation) != RELKIND_VIEW || is_continuous_view(relation) ||
      is_internal(relation)) {
    return InvalidOid;
  }
  const Query* select = peek_at_query(relation);
  if (select == nullptr || list_length(select->jointree->fromlist) != 1) return InvalidOid;
  const auto* from = pg::as<RangeTblRef>(linitial(select->jointree->fromlist));
  const Oid source =
      IsA(from, RangeTblRef) ? rt_fetch(from->rtindex, select->rtable)->relid : InvalidOid;
  return is_shared_view(source) && shows_all_of(relation, select, source) ? source : InvalidOid;
}

bool may_read_through(Oid opened_view, Oid shared_view) {
  const bool is_as_invoker = OptionReader(stored_view_options(opened_view).stock, "view")
                                 .boolean("security_invoker", false);
  const Oid reader = is_as_invoker ? GetUserId()
                                   : GetSysCacheOid1(RELOID, Anum_pg_class_relowner,
                                                     ObjectIdGetDatum(opened_view));
  bool is_missing = false;
  return OidIsValid(reader) &&
         pg_class_aclcheck_ext(shared_view, reader, ACL_SELECT, &is_missing) == ACLCHECK_OK;
}

Oid through_opened_view(Oid relation) {
  const Oid shared = shared_view_behind(relation);
  if (!OidIsValid(shared)) return relation;
  if (!may_read_through(relation, shared))
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_VIEW, get_rel_name(shared));
  return shared;
}

}  // namespace weir::catalog
