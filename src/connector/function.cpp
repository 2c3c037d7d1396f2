// The connector `function`: calls a set-returning function with the greatest value that its cursor
// column has had. The call is in the transaction that takes its rows, as the stream's owner.

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "connector/json_text.h"
#include "connector/registry.h"
#include "pg/memory.h"
#include "pg/text_form.h"
#include "pg/utf8.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/timeout.h"
#include "utils/varlena.h"
}

namespace weir::connector {
namespace {

constexpr long kFetchedAtOnce = 1024;

constexpr std::array kFunctionOptions{
    Option{.name = "function", .is_required = true}, Option{.name = "cursor", .is_required = true},
    Option{.name = "start_after"},
    Option{.name = "poll_interval", .type = Option::Type::kDuration, .otherwise = "1 second"},
    Option{.name = "timeout", .type = Option::Type::kDuration, .otherwise = "30 seconds"}};

// A row travels as text. A frame's context has the columns' names and its bytes their values, each
// as "length:text" and a line break. A null is the line break alone.
void append_part(std::string& to, const char* text) {
  to += text == nullptr ? "\n" : std::to_string(strlen(text)) + ':' + text + '\n';
}

format::Field take_part(std::string_view& from) {
  const std::size_t start = from.find_first_of(":\n") + 1;
  format::Field part;
  if (start > 1) part = from.substr(start, std::stoul(std::string(from.substr(0, start))));
  from.remove_prefix(start > 1 ? start + part.size() + 1 : 1);
  return part;
}

class RowDecoder final : public format::Decoder {
 public:
  explicit RowDecoder(std::span<const format::Column> columns) : columns_(columns) {}

  const format::Decoded& decode(std::span<const format::Frame> messages) override {
    std::vector<std::size_t> places;
    for (std::string_view names = messages[0].context; !names.empty();)
      places.push_back(std::ranges::find(columns_, take_part(names), &format::Column::name) -
                       columns_.begin());
    decoded_.rows.clear();
    decoded_.columns.assign(columns_.size(), std::vector(messages.size(), format::kAbsent));
    for (std::uint32_t row = 0; row < messages.size(); ++row) {
      std::string_view values = messages[row].bytes;
      decoded_.rows.push_back({row, values});
      for (const std::size_t place : places) {
        const format::Field value = take_part(values);
        if (place < columns_.size()) decoded_.columns[place][row] = value;
      }
    }
    return decoded_;
  }

 private:
  std::span<const format::Column> columns_;
  format::Decoded decoded_;
};

const format::Format kRowFormat{
    .name = "rows",
    .media_type = {},
    .options = {},
    .decoder = [](const Settings&, std::span<const format::Column> columns)
        -> std::unique_ptr<format::Decoder> { return std::make_unique<RowDecoder>(columns); }};

struct Poll {
  const char* sql = nullptr;
  Oid cursor_type = InvalidOid;
};

// The rows come in the cursor's order, and the last column is the cursor as the function takes it.
// Raises.
Poll plan_poll(const Settings& settings) {
  const char* name = pg::from_utf8(settings.text("function"));
  const char* cursor = pg::from_utf8(settings.text("cursor"));
  const List* parts = textToQualifiedNameList(cstring_to_text(name));
  const auto* found =
      FuncnameGetCandidates(const_cast<List*>(parts), 1, NIL, false, false, false, true);
  if (found == nullptr || found->next != nullptr) {
    ereport(ERROR,
            errcode(found == nullptr ? ERRCODE_UNDEFINED_FUNCTION : ERRCODE_AMBIGUOUS_FUNCTION),
            errmsg("there is %s function \"%s\" with one argument",
                   found == nullptr ? "no" : "more than one", name),
            errhint("The argument is the cursor. Give the function's schema, if others can create "
                    "objects there."));
  }
  TupleDesc columns = nullptr;
  const bool is_row = get_func_result_type(found->oid, nullptr, &columns) == TYPEFUNC_COMPOSITE;
  const char* only_column = is_row ? nullptr : get_func_result_name(found->oid);
  if (is_row ? SPI_fnumber(columns, cursor) <= 0
             : only_column == nullptr || strcmp(only_column, cursor) != 0) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("function \"%s\" returns no column \"%s\" for a cursor", name, cursor),
            errhint("Declare it RETURNS TABLE (...), or RETURNS SETOF a table."));
  }
  const char* column = quote_identifier(cursor);
  return {psprintf("SELECT r.*, r.%s::%s FROM %s($1) r ORDER BY r.%s NULLS FIRST", column,
                   format_type_extended(found->args[0], -1,
                                        FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY),
                   quote_qualified_identifier(get_namespace_name(get_func_namespace(found->oid)),
                                              get_func_name(found->oid)),
                   column),
          found->args[0]};
}

class FunctionSource final : public Source {
 public:
  FunctionSource(const Stream& stream, std::string_view position)
      : settings_(stream.settings), cursor_(settings_.find("start_after")) {
    if (position.empty()) return;
    const Settings stored = stream.flatten(position);
    if (stored.text("column") == settings_.text("cursor") && stored.find("cursor"))
      cursor_ = stored.find("cursor");
  }

  // All the rows of one call are taken in one transaction, for the call may have removed them.
  void read(Messages& messages) override {
    if (portal_ == nullptr && Clock::now() < next_call_) return;
    memory_.reset();
    rows_.clear();
    pg::call_in(memory_.get(), [&] { fetch(); });
    for (const std::string& row : rows_) messages.frames.push_back({row, names_});
    messages.metadata.resize(rows_.size());
    messages.is_unfinished = portal_ != nullptr;
    if (portal_ != nullptr) return;
    const bool has_moved = cursor_ != called_with_;
    next_call_ =
        Clock::now() + std::chrono::microseconds(has_moved ? 0 : settings_.number("poll_interval"));
  }

  [[nodiscard]] std::string position() const override {
    return position_head() + ", \"column\": " + json_string(settings_.text("cursor")) +
           ", \"cursor\": " + (cursor_ ? json_string(*cursor_) : "null") + '}';
  }

  Wait wait() override { return {next_call_}; }
  Health health() override { return {.is_up = true}; }

 private:
  // These raise and throw.
  void fetch() {
    SPI_connect();
    enable_timeout_after(STATEMENT_TIMEOUT, static_cast<int>(std::clamp<int64>(
                                                settings_.number("timeout") / 1000, 1, INT_MAX)));
    PG_TRY();
    {
      if (portal_ == nullptr) call();
      SPI_cursor_fetch(portal_, true, kFetchedAtOnce);
    }
    PG_FINALLY();
    { disable_timeout(STATEMENT_TIMEOUT, false); }
    PG_END_TRY();
    keep_rows(*SPI_tuptable);
    if (SPI_processed < kFetchedAtOnce) SPI_cursor_close(std::exchange(portal_, nullptr));
    SPI_finish();
  }

  void call() {
    Poll poll = plan_poll(settings_);
    called_with_ = cursor_;
    Datum cursor = 0;
    if (cursor_)
      cursor = pg::from_text_form(pg::value_type(poll.cursor_type), pg::from_utf8(*cursor_));
    portal_ = SPI_cursor_open_with_args(nullptr, poll.sql, 1, &poll.cursor_type, &cursor,
                                        cursor_ ? " " : "n", false, CURSOR_OPT_NO_SCROLL);
  }

  void keep_rows(const SPITupleTable& table) {
    const int count = table.tupdesc->natts;
    pg::Array<pg::ValueType> types;
    names_.clear();
    for (int i = 0; i < count; ++i) {
      const FormData_pg_attribute& column = *TupleDescAttr(table.tupdesc, i);
      types.push_back(pg::value_type(column.atttypid, column.atttypmod));
      if (i < count - 1) append_part(names_, pg::to_utf8(NameStr(column.attname)));
    }
    for (HeapTuple row : std::span(table.vals, table.numvals)) {
      const auto text_of = [&](int column) -> const char* {
        bool is_null = false;
        const Datum value = heap_getattr(row, column + 1, table.tupdesc, &is_null);
        return is_null ? nullptr : pg::to_utf8(pg::to_text_form(types[column], value));
      };
      rows_.emplace_back();
      for (int i = 0; i < count - 1; ++i) append_part(rows_.back(), text_of(i));
      const char* cursor = text_of(count - 1);
      if (cursor == nullptr) {
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the function returned a row whose cursor is null"));
      }
      cursor_ = cursor;
    }
  }

  const Settings& settings_;
  std::optional<std::string> cursor_;
  std::optional<std::string> called_with_;
  Clock::time_point next_call_;
  Portal portal_ = nullptr;  // while a call has rows left, and so within one transaction
  pg::OwnedContext memory_{"pg_weir function connector"};
  std::string names_;
  std::deque<std::string> rows_;
};

}  // namespace

const Connector kFunctionConnector{
    .reach = Connector::Reach::kDatabase,
    .options = kFunctionOptions,
    .check_stream = [](const Settings& settings, bool) { pg::call([&] { plan_poll(settings); }); },
    .source = [](const Stream& stream, std::string_view position) -> std::unique_ptr<Source> {
      return std::make_unique<FunctionSource>(stream, position);
    },
    .format = &kRowFormat};

}  // namespace weir::connector
