#include "pg/text_form.h"

#include <array>
#include <new>
#include <utility>

#include "pg/error.h"
#include "pg/type_parts.h"
#include "pg/unchecked_input.h"

extern "C" {
#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/xml.h"
}

namespace weir::pg {
namespace {

// While it lives, fixes the settings that input and output functions read from plain variables.
// Going through the server's configuration machinery would cost more than converting a value does.
class FixedVariables {
 public:
  explicit FixedVariables(pg_tz* time_zone) : time_zone_(time_zone) { swap_with_session(); }
  FixedVariables(const FixedVariables&) = delete;
  FixedVariables& operator=(const FixedVariables&) = delete;
  ~FixedVariables() { swap_with_session(); }

 private:
  void swap_with_session() {
    std::swap(date_style_, DateStyle);
    std::swap(date_order_, DateOrder);
    std::swap(interval_style_, IntervalStyle);
    std::swap(float_digits_, extra_float_digits);
    std::swap(bytea_format_, bytea_output);
    std::swap(xml_option_, xmloption);
    std::swap(array_nulls_, Array_nulls);
    std::swap(quote_all_, quote_all_identifiers);
    std::swap(time_zone_, session_timezone);
  }

  int date_style_ = USE_ISO_DATES;
  int date_order_ = DATEORDER_YMD;
  int interval_style_ = INTSTYLE_POSTGRES;
  int float_digits_ = 1;  // any positive number gives the shortest text that reads back exactly
  int bytea_format_ = BYTEA_OUTPUT_HEX;
  int xml_option_ = XMLOPTION_CONTENT;
  bool array_nulls_ = true;
  bool quote_all_ = false;
  pg_tz* time_zone_;
};

struct Conversion {
  Oid type = InvalidOid;
  int32 typmod = -1;
  FmgrInfo output{};
  FmgrInfo input{};
  Oid input_parameter = InvalidOid;
  pg_tz* time_zone = nullptr;
  bool has_domain = false;

  // The settings for these have caches behind them, and so must be set in the usual way.
  bool has_money = false;
  bool has_object_names = false;

  // Set during a call. If it is found set, that call failed or has not returned, and whatever the
  // functions keep in their FmgrInfos is not to be trusted.
  bool busy = false;

  Conversion* next = nullptr;
};

// Conversions last until the end of the transaction, so that no invalidation is needed.
struct Cache {
  std::array<Conversion*, 64> chains{};
  MemoryContextCallback on_reset{};
};
Cache* cache = nullptr;

bool is_money(Oid type, int32 /*typmod*/) { return type == MONEYOID; }

// Whether the type's text is a name that is qualified or not according to the search path.
bool is_object_name(Oid type, int32 /*typmod*/) {
  switch (type) {
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGCONFIGOID:
    case REGDICTIONARYOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGTYPEOID:
      return true;
    default:
      return false;
  }
}

Conversion look_up_conversion(const ValueType& type, int32 typmod) {
  if (!is_storable(type)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot store a value of type %s", format_type_be(type.type)),
            errdetail("The type, or one within it, cannot be read back from its text."),
            errhint("Cast the value to text or to a named composite type."));
  }
  Conversion conversion{.type = type.base,
                        .typmod = typmod,
                        .time_zone = pg_tzset("GMT"),
                        .has_domain = has_domain_within(type.base, typmod),
                        .has_money = any_part_of_type(type.base, typmod, is_money),
                        .has_object_names = any_part_of_type(type.base, typmod, is_object_name)};
  Oid function = InvalidOid;
  bool is_varlena = false;
  getTypeOutputInfo(type.base, &function, &is_varlena);
  fmgr_info_cxt(function, &conversion.output, TopTransactionContext);
  getTypeInputInfo(type.base, &function, &conversion.input_parameter);
  fmgr_info_cxt(function, &conversion.input, TopTransactionContext);
  return conversion;
}

template <typename T>
T* keep_for_transaction(const T& value) {
  return new (MemoryContextAlloc(TopTransactionContext, sizeof value)) T(value);
}

Conversion& conversion_for(const ValueType& type) {
  if (cache == nullptr) {
    cache = keep_for_transaction(Cache{});
    cache->on_reset.func = [](void*) { cache = nullptr; };
    MemoryContextRegisterResetCallback(TopTransactionContext, &cache->on_reset);
  }
  // A record's typmod says what its fields are. Any other has been applied to the value already.
  const int32 typmod = type.base == RECORDOID ? type.typmod : -1;
  Conversion*& chain = cache->chains[type.base % cache->chains.size()];
  for (Conversion* known = chain; known != nullptr; known = known->next) {
    if (known->type == type.base && known->typmod == typmod && !known->busy) return *known;
  }
  Conversion* added = keep_for_transaction(look_up_conversion(type, typmod));
  added->next = std::exchange(chain, added);
  return *added;
}

void set_option(const char* name, const char* value) {
  set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
}

Datum with_fixed_settings(const ValueType& type, Datum (*convert)(Conversion&, Datum),
                          Datum value) {
  Conversion& conversion = conversion_for(type);
  const bool sets_options = conversion.has_money || conversion.has_object_names;
  const int level = sets_options ? NewGUCNestLevel() : 0;  // after an error, the abort ends it
  if (conversion.has_money) set_option("lc_monetary", "C");
  if (conversion.has_object_names) set_option("search_path", "pg_catalog, pg_temp");

  conversion.busy = true;
  const Datum result = entry([&] {
    const FixedVariables variables(conversion.time_zone);
    return call([&] { return convert(conversion, value); });
  });
  conversion.busy = false;

  if (sets_options) AtEOXact_GUC(true, level);
  return result;
}

}  // namespace

char* to_text_form(const ValueType& type, Datum value) {
  const auto write = [](Conversion& conversion, Datum input) {
    return CStringGetDatum(OutputFunctionCall(&conversion.output, input));
  };
  return DatumGetCString(with_fixed_settings(type, write, value));
}

Datum from_text_form(const ValueType& type, char* text) {
  const auto read = [](Conversion& conversion, Datum input) {
    if (conversion.has_domain)
      return input_unchecked(conversion.type, conversion.typmod, DatumGetCString(input));
    return InputFunctionCall(&conversion.input, DatumGetCString(input), conversion.input_parameter,
                             conversion.typmod);
  };
  return with_fixed_settings(type, read, CStringGetDatum(text));
}

}  // namespace weir::pg
