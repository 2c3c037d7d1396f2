#include "runtime/transforms/rejected_rows.h"

#include <algorithm>

#include "engine/seal.h"
#include "pg/text_form.h"
#include "runtime/dead_letters.h"
#include "runtime/faults.h"

namespace weir::runtime {
namespace {

using engine::Column;
using engine::Row;

constexpr std::uint8_t kVersion = 1;

struct Field {
  std::string_view name;
  std::optional<std::string> text;
};

std::vector<Field> decode(std::string_view stored) {
  engine::ByteReader in(engine::unsealed(stored));
  if (in.fixed<std::uint8_t>() != kVersion)
    throw engine::CorruptData("a rejected row has an unknown version");
  std::vector<Field> fields;
  for (std::uint64_t left = in.varint(); left > 0; --left) {
    Field& field = fields.emplace_back(Field{in.sized(), std::nullopt});
    if (in.fixed<std::uint8_t>() != 0) field.text = in.sized();
  }
  return fields;
}

// Raises, and throws if the arena cannot grow.
void read_field(const plan::Output& output, std::span<Field> fields, engine::Word& value,
                std::uint8_t& is_null, engine::Arena& arena) {
  const auto field = std::ranges::find(fields, std::string_view(output.name), &Field::name);
  if (field == fields.end()) {
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("the row was rejected before the transform had the column \"%s\"", output.name));
  }
  is_null = field->text ? 0 : 1;
  if (field->text) {
    value =
        pg::import_value(output.type, pg::from_text_form(output.type, field->text->data()), arena);
  }
}

}  // namespace

void record_rejected(const Context& context, std::span<const Column> columns, Row row,
                     const pg::Error& error) {
  const pg::OwnedContext scratch("pg_weir rejected row");
  std::string stored;
  engine::ByteWriter out(stored);
  out.fixed(kVersion);
  out.varint(columns.size());
  for (int i = 0; const plan::Output& output : context.plan->outputs) {
    const Column& column = columns[i++];
    out.sized(output.name);
    out.fixed<std::uint8_t>(column.is_null(row) ? 0 : 1);
    if (column.is_null(row)) continue;
    out.sized(pg::call_in(scratch.get(),
                          [&] { return pg::to_text_form(output.type, column.values[row]); }));
  }
  engine::seal(stored);
  record_output(context, columns, row, stored, error);
}

void retry_rejected(Context& context, engine::Arena& arena, const InsertRows& insert) {
  const pg::Array<plan::Output>& outputs = context.plan->outputs;
  const engine::Arena::Mark mark = arena.mark();
  pg::OwnedContext scratch("pg_weir rejected rows");
  int64 last_id = 0;
  for (;; arena.rewind(mark), scratch.reset()) {
    const std::span<const MarkedOutput> letters =
        pg::call_in(scratch.get(), [&] { return marked_outputs(context.view, last_id); }).span();
    if (letters.empty()) return;
    last_id = letters.back().id;

    const std::size_t count = letters.size();
    auto* values = arena.filled<engine::Word>(count * outputs.size(), 0);
    auto* nulls = arena.filled<std::uint8_t>(count * outputs.size(), 1);
    std::vector<Row> rows;
    for (Row row = 0; row < count; ++row) {
      std::vector<Field> fields = decode(letters[row].stored);
      const auto read = [&] {
        for (int i = 0; i < outputs.size(); ++i)
          read_field(outputs[i], fields, values[i * count + row], nulls[i * count + row], arena);
      };
      const auto error = pg::try_subtransaction([&] { pg::call_in(scratch.get(), read); });
      if (error && !is_fault_of_data(*error)) throw pg::Error(*error);
      pg::call_in(scratch.get(),
                  [&] { settle_output(letters[row], error ? error->what() : nullptr); });
      if (!error) rows.push_back(row);
    }
    std::vector<Column> columns(outputs.size());
    for (int i = 0; i < outputs.size(); ++i) columns[i] = {values + i * count, nulls + i * count};
    if (!rows.empty()) insert(columns, rows);
  }
}

}  // namespace weir::runtime
