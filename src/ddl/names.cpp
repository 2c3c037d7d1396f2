#include "ddl/names.h"

#include "pg/compat.h"

extern "C" {
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
}

namespace weir::ddl {

bool can_look_up(const RangeVar* name) {
  if (name->catalogname != nullptr && get_database_oid(name->catalogname, true) != MyDatabaseId)
    return false;
  if (name->schemaname == nullptr) return true;
  const Oid schema = LookupNamespaceNoError(name->schemaname);
  return OidIsValid(schema) && pg::may_use_schema(schema);
}

Oid peek_type(List* name) {
  if (!can_look_up(makeRangeVarFromNameList(name))) return InvalidOid;
  return LookupTypeNameOid(nullptr, makeTypeNameFromNameList(name), true);
}

}  // namespace weir::ddl
