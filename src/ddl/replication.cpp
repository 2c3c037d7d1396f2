#include "ddl/replication.h"

#include "catalog/schema.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_subscription_rel.h"
}

namespace weir::ddl {

void unsubscribe_internal_tables() {
  if (!OidIsValid(catalog::internal_schema())) return;
  CommandCounterIncrement();
  Relation table = table_open(SubscriptionRelRelationId, RowExclusiveLock);
  SysScanDesc scan = systable_beginscan(table, InvalidOid, false, nullptr, 0, nullptr);
  for (HeapTuple row = nullptr; (row = systable_getnext(scan)) != nullptr;) {
    if (catalog::is_internal(reinterpret_cast<Form_pg_subscription_rel>(GETSTRUCT(row))->srrelid))
      CatalogTupleDelete(table, &row->t_self);
  }
  systable_endscan(scan);
  table_close(table, NoLock);
}

}  // namespace weir::ddl
