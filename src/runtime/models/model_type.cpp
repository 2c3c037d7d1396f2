// The text and binary forms of weir.model. Both are the document alone, the latter always in UTF-8.
#include "pg/models/model_value.h"
#include "pg/rows.h"
#include "pg/utf8.h"

extern "C" {
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
}

namespace weir::runtime {
namespace {

Datum checked_model(std::string_view utf8) {
  pg::check_document(utf8);
  return pg::model_value(utf8);
}

}  // namespace

WEIR_SQL_FUNCTION(weir_model_in) {
  const char* text = PG_GETARG_CSTRING(0);
  return checked_model(pg::to_utf8(text));
}

WEIR_SQL_FUNCTION(weir_model_out) {
  PG_RETURN_CSTRING(pg::from_utf8(pg::document_of(PG_GETARG_DATUM(0))));
}

WEIR_SQL_FUNCTION(weir_model_receive) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const int size = message->len - message->cursor;
  const char* utf8 = pq_getmsgbytes(message, size);
  pg_any_to_server(utf8, size, PG_UTF8);  // so that it can be written out again
  return checked_model(std::string_view(utf8, size));
}

WEIR_SQL_FUNCTION(weir_model_send) {
  return pg::bytea_datum(pg::document_of(PG_GETARG_DATUM(0))).value;
}

}  // namespace weir::runtime
