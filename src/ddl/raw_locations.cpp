// The server's walker for raw trees knows queries and expressions, but no DDL; it passes over a few
// children, and does not say where a node keeps its location. This file fills those gaps.
#include "ddl/raw_locations.h"

#include "pg/nodes.h"

namespace weir::ddl {
namespace {

using pg::as;

#define WEIR_LOCATED(Type) \
  case T_##Type:           \
    return &as<Type>(node)->location

int* location_of(Node* node) {
  switch (nodeTag(node)) {
    WEIR_LOCATED(A_ArrayExpr);
    WEIR_LOCATED(A_Const);
    WEIR_LOCATED(A_Expr);
    WEIR_LOCATED(BoolExpr);
    WEIR_LOCATED(BooleanTest);
    WEIR_LOCATED(CTECycleClause);
    WEIR_LOCATED(CTESearchClause);
    WEIR_LOCATED(CaseExpr);
    WEIR_LOCATED(CaseWhen);
    WEIR_LOCATED(CoalesceExpr);
    WEIR_LOCATED(CollateClause);
    WEIR_LOCATED(ColumnDef);
    WEIR_LOCATED(ColumnRef);
    WEIR_LOCATED(CommonTableExpr);
    WEIR_LOCATED(Constraint);
    WEIR_LOCATED(DefElem);
    WEIR_LOCATED(FuncCall);
    WEIR_LOCATED(GroupingFunc);
    WEIR_LOCATED(GroupingSet);
    WEIR_LOCATED(InferClause);
    WEIR_LOCATED(MinMaxExpr);
    WEIR_LOCATED(NamedArgExpr);
    WEIR_LOCATED(NullTest);
    WEIR_LOCATED(OnConflictClause);
    WEIR_LOCATED(ParamRef);
    WEIR_LOCATED(PartitionBoundSpec);
    WEIR_LOCATED(RangeTableFunc);
    WEIR_LOCATED(RangeTableFuncCol);
    WEIR_LOCATED(RangeTableSample);
    WEIR_LOCATED(RangeVar);
    WEIR_LOCATED(ResTarget);
    WEIR_LOCATED(RoleSpec);
    WEIR_LOCATED(RowExpr);
    WEIR_LOCATED(SQLValueFunction);
    WEIR_LOCATED(SetToDefault);
    WEIR_LOCATED(SortBy);
    WEIR_LOCATED(SubLink);
    WEIR_LOCATED(TypeCast);
    WEIR_LOCATED(TypeName);
    WEIR_LOCATED(WindowDef);
    WEIR_LOCATED(WithClause);
    WEIR_LOCATED(XmlExpr);
    WEIR_LOCATED(XmlSerialize);
#if PG_VERSION_NUM >= 160000
    WEIR_LOCATED(JsonAggConstructor);
    WEIR_LOCATED(JsonArrayConstructor);
    WEIR_LOCATED(JsonArrayQueryConstructor);
    WEIR_LOCATED(JsonFormat);
    WEIR_LOCATED(JsonIsPredicate);
    WEIR_LOCATED(JsonObjectConstructor);
#endif
#if PG_VERSION_NUM >= 170000
    WEIR_LOCATED(JsonBehavior);
    WEIR_LOCATED(JsonFuncExpr);
    WEIR_LOCATED(JsonParseExpr);
    WEIR_LOCATED(JsonScalarExpr);
    WEIR_LOCATED(JsonSerializeExpr);
    WEIR_LOCATED(JsonTable);
    WEIR_LOCATED(JsonTableColumn);
    WEIR_LOCATED(JsonTablePathSpec);
    WEIR_LOCATED(MergeSupportFunc);
#endif
#if PG_VERSION_NUM >= 180000
    WEIR_LOCATED(ReturningOption);
#endif
    default:
      return nullptr;
  }
}

#undef WEIR_LOCATED

// No node may be reached twice, or its location would move twice.
class Mapper {
 public:
  Mapper(const syntax::PositionMap& positions, void (*amend)(Node*))
      : positions_(positions), amend_(amend) {}

  bool operator()(Node* node) {
    if (node == nullptr) return false;
    if (int* location = location_of(node)) map(*location);
    if (!visit_instead_of_server(node)) {
      visit_what_server_omits(node);
      pg::walk_raw_children(node, *this);
    }
    amend_(node);
    return false;
  }

 private:
  void map(int& location) const {
    if (location >= 0) location = static_cast<int>(positions_.origin_of(location).offset);
  }

  template <typename... Children>
  bool visit(const Children*... children) {
    ((*this)(as(children)), ...);
    return true;
  }

  bool visit_instead_of_server(Node* node) {
    switch (nodeTag(node)) {
      case T_CreateForeignTableStmt:
        visit(as<CreateForeignTableStmt>(node)->options);
        [[fallthrough]];
      case T_CreateStmt: {
        const auto* create = as<CreateStmt>(node);
        return visit(create->relation, create->tableElts, create->inhRelations, create->partbound,
                     create->options);
      }
      case T_ViewStmt: {
        const auto* view = as<ViewStmt>(node);
        return visit(view->view, view->options, view->query);
      }
      case T_CopyStmt: {
        const auto* copy = as<CopyStmt>(node);
        return visit(copy->relation, copy->query, copy->options, copy->whereClause);
      }
      case T_CreateTableAsStmt:
        return visit(as<CreateTableAsStmt>(node)->query, as<CreateTableAsStmt>(node)->into);
      case T_DeclareCursorStmt:
        return visit(as<DeclareCursorStmt>(node)->query);
      case T_ExplainStmt:
        return visit(as<ExplainStmt>(node)->query, as<ExplainStmt>(node)->options);
      case T_PrepareStmt:
        return visit(as<PrepareStmt>(node)->argtypes, as<PrepareStmt>(node)->query);
      case T_AlterTableStmt:
        return visit(as<AlterTableStmt>(node)->relation, as<AlterTableStmt>(node)->cmds);
      case T_AlterTableCmd: {
        const auto* command = as<AlterTableCmd>(node);
        return command->subtype == AT_AlterConstraint || visit(command->newowner, command->def);
      }
      case T_RenameStmt:
        return visit(as<RenameStmt>(node)->relation);
      case T_AlterObjectSchemaStmt:
        return visit(as<AlterObjectSchemaStmt>(node)->relation);
      case T_ColumnDef: {
        const auto* column = as<ColumnDef>(node);
        return visit(column->typeName, column->raw_default, column->collClause, column->constraints,
                     column->fdwoptions);
      }
      case T_Constraint: {
        const auto* constraint = as<Constraint>(node);
        return visit(constraint->raw_expr, constraint->exclusions, constraint->options,
                     constraint->where_clause, constraint->pktable);
      }
      case T_DefElem:
        return visit(as<DefElem>(node)->arg);
      case T_TableLikeClause:
        return visit(as<TableLikeClause>(node)->relation);
      case T_PartitionBoundSpec: {
        const auto* bound = as<PartitionBoundSpec>(node);
        return visit(bound->listdatums, bound->lowerdatums, bound->upperdatums);
      }
      case T_CTECycleClause: {
        const auto* cycle = as<CTECycleClause>(node);
        return visit(cycle->cycle_mark_value, cycle->cycle_mark_default);
      }
      case T_MultiAssignRef:  // the columns of SET (a, b) = ... share one source
        return as<MultiAssignRef>(node)->colno > 1;
      case T_CTESearchClause:
      case T_CommentStmt:
      case T_PartitionCmd:
      case T_DropStmt:
      case T_ExecuteStmt:
      case T_ReplicaIdentityStmt:
      case T_RoleSpec:
        return true;
      default:
        return false;
    }
  }

  void visit_what_server_omits(Node* node) {
    switch (nodeTag(node)) {
      case T_CaseExpr:
        for (auto* when : pg::each<CaseWhen>(as<CaseExpr>(node)->args)) map(when->location);
        break;
      case T_CommonTableExpr:
        visit(as<CommonTableExpr>(node)->search_clause, as<CommonTableExpr>(node)->cycle_clause);
        break;
      case T_IndexElem:
        visit(as<IndexElem>(node)->opclassopts);
        break;
      case T_RangeTableFuncCol:
        visit(as<RangeTableFuncCol>(node)->typeName);
        break;
#if PG_VERSION_NUM >= 160000
      case T_JsonArrayQueryConstructor:
        visit(as<JsonArrayQueryConstructor>(node)->format);
        break;
      case T_JsonIsPredicate:
        visit(as<JsonIsPredicate>(node)->format);
        break;
#endif
#if PG_VERSION_NUM >= 170000
      case T_JsonTableColumn:
        visit(as<JsonTableColumn>(node)->pathspec, as<JsonTableColumn>(node)->format);
        break;
      case T_JsonTablePathSpec:
        map(as<JsonTablePathSpec>(node)->name_location);
        break;
#endif
#if PG_VERSION_NUM >= 180000
      case T_A_ArrayExpr:
        map(as<A_ArrayExpr>(node)->list_start);
        map(as<A_ArrayExpr>(node)->list_end);
        break;
      case T_A_Expr:
        map(as<A_Expr>(node)->rexpr_list_start);
        map(as<A_Expr>(node)->rexpr_list_end);
        break;
#endif
      default:
        break;
    }
  }

  const syntax::PositionMap& positions_;
  void (*amend_)(Node*);
};

}  // namespace

void map_locations(Node* statement, const syntax::PositionMap& positions, void (*amend)(Node*)) {
  Mapper{positions, amend}(statement);
}

}  // namespace weir::ddl
