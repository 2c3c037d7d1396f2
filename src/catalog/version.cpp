#include "catalog/version.h"

#include "catalog/schema.h"
#include "pg/rows.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/fmgroids.h"
}

namespace weir::catalog {

const char* other_version(bool afresh) {
  // No update leads away from the library's version, and a new extension has a new schema.
  static Oid checked_schema = InvalidOid;
  const Oid schema = get_namespace_oid(kInternalSchema, true);
  if ((schema == checked_schema && !afresh) || IsBinaryUpgrade) return nullptr;

  Relation table = table_open(ExtensionRelationId, AccessShareLock);
  ScanKeyData key = pg::index_key(Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                                  CStringGetDatum(kExtension));
  SysScanDesc scan = systable_beginscan(table, ExtensionNameIndexId, true, nullptr, 1, &key);
  const pg::RowView row{table, systable_getnext(scan)};
  const char* version = nullptr;
  if (row.tuple != nullptr &&
      !(creating_extension && CurrentExtensionObject == row.oid(Anum_pg_extension_oid))) {
    version = row.string(Anum_pg_extension_extversion);
  }
  if (version != nullptr && strcmp(version, kLibraryVersion) == 0) {
    version = nullptr;
    if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row.tuple->t_data)))
      checked_schema = schema;
  }
  systable_endscan(scan);
  table_close(table, AccessShareLock);
  return version;
}

bool check_version(int level) {
  const char* version = other_version();
  if (version == nullptr) return true;
  ereport(level, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("this database has version %s of pg_weir, but the server has loaded version %s",
                 version, kLibraryVersion),
          errdetail("Continuous queries wait, and streams cannot be used. Nothing is lost."),
          errhint("Run ALTER EXTENSION pg_weir UPDATE. If the database's version is the newer, "
                  "install that and restart the server."));
  return false;
}

}  // namespace weir::catalog
