// weir.xml_match() and weir.check_xpath().
#include <map>
#include <utility>

#include "engine/xml/xml_reader.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "pg/nodes.h"
#include "pg/utf8.h"
#include "runtime/functions/filter_table.h"

extern "C" {
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"
}

namespace weir::runtime {
namespace {

// Throws.
std::string_view bytes_of(Datum value) {
  const varlena* plain = pg::call([&] { return PG_DETOAST_DATUM_PACKED(value); });
  return {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};
}

// Throws.
std::string_view utf8_of(std::string_view text) {
  return pg::call([&] { return pg::to_utf8(text); });
}

// The same array as xpath_exists() takes. Throws.
engine::XmlPrefixes prefixes_of(Datum namespaces) {
  Datum* items = nullptr;
  int count = 0;
  pg::call([&] {
    ArrayType* array = DatumGetArrayTypeP(namespaces);
    if (ARR_NDIM(array) == 0) return;
    if (ARR_NDIM(array) != 2 || ARR_DIMS(array)[1] != 2 || array_contains_nulls(array)) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("namespaces must be pairs of a prefix and a URI, without nulls"),
              errhint("Write them as ARRAY[['a', 'http://www.w3.org/2005/Atom']]."));
    }
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &items, nullptr, &count);
  });
  engine::XmlPrefixes prefixes;
  for (int i = 0; i < count; i += 2) {
    const std::string_view uri = utf8_of(bytes_of(items[i + 1]));
    if (uri.empty()) {
      pg::call([] {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the URI of a namespace cannot be empty"));
      });
    }
    prefixes[std::string(utf8_of(bytes_of(items[i])))] = uri;
  }
  return prefixes;
}

// A call of a set-returning function lasts for one run of the executor, and so has one snapshot.
const CompiledFilters& filters_for(FunctionCallInfo fcinfo) {
  constexpr std::size_t kMaxKnown = 32;
  using Known = std::map<std::pair<Oid, std::string>, std::shared_ptr<const CompiledFilters>>;
  FmgrInfo& call = *fcinfo->flinfo;
  if (call.fn_extra == nullptr)
    call.fn_extra = pg::owned_by(call.fn_mcxt, std::make_unique<Known>());
  Known& known = *static_cast<Known*>(call.fn_extra);
  Known::key_type key(PG_GETARG_OID(0), bytes_of(PG_GETARG_DATUM(2)));
  if (const auto found = known.find(key); found != known.end()) return *found->second;
  if (known.size() == kMaxKnown) known.clear();
  auto filters = filters_of(key.first, prefixes_of(PG_GETARG_DATUM(2)));
  return *known.emplace(std::move(key), std::move(filters)).first->second;
}

std::vector<std::uint32_t> match(const CompiledFilters& filters, std::string_view document) {
  using Kind = engine::XmlError::Kind;
  try {
    return filters.automaton.match(utf8_of(document), pg::check_for_interrupts);
  } catch (const engine::XmlError& error) {
    const bool is_malformed = error.kind() == Kind::kMalformed;
    pg::call([&] {
      ereport(ERROR,
              errcode(error.kind() == Kind::kLimit ? ERRCODE_PROGRAM_LIMIT_EXCEEDED
                                                   : ERRCODE_INVALID_XML_DOCUMENT),
              errmsg("%s: %s", is_malformed ? "invalid XML document" : "XML document is refused",
                     pg::from_utf8(error.what())));
    });
    throw;
  }
}

}  // namespace

WEIR_SQL_FUNCTION(weir_xml_match) {
  pg::call([&] { InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC); });
  const CompiledFilters& filters = filters_for(fcinfo);
  const std::vector<std::uint32_t> matches = match(filters, bytes_of(PG_GETARG_DATUM(1)));
  pg::call([&] {
    const ReturnSetInfo& result = *pg::as<ReturnSetInfo>(fcinfo->resultinfo);
    for (const std::uint32_t number : matches) {
      Datum id = Int64GetDatum(filters.ids[number].value_or(0));
      bool is_null = !filters.ids[number];
      tuplestore_putvalues(result.setResult, result.setDesc, &id, &is_null);
    }
  });
  return 0;
}

// Checks a named table as the call is planned, so that a continuous query is refused at CREATE.
WEIR_SQL_FUNCTION(weir_xml_match_support) {
  if (const Node* request = pg::as(PG_GETARG_POINTER(0)); IsA(request, SupportRequestSimplify)) {
    const Node* table = pg::as(linitial(pg::as<SupportRequestSimplify>(request)->fcall->args));
    if (IsA(table, Const) && !pg::as<Const>(table)->constisnull)
      check_filter_table(DatumGetObjectId(pg::as<Const>(table)->constvalue));
  }
  PG_RETURN_POINTER(nullptr);
}

WEIR_SQL_FUNCTION(weir_check_xpath) {
  parse_filter(bytes_of(PG_GETARG_DATUM(0)), prefixes_of(PG_GETARG_DATUM(1)),
               [] { return "XML filter"; });
  PG_RETURN_BOOL(true);
}

}  // namespace weir::runtime
