// The kinds of subject. For all but a view's rows, the server writes the JSON.
#include "console/subject.h"

#include <utility>

#include "console/queries.h"
#include "console/view_page.h"

namespace weir::console {
namespace {

// For the next two. jsonb has not kept the order of the parameters, so that of the holes is taken.
constexpr const char* kWithFrames = R"(
  WITH frames AS (
    SELECT *, ARRAY(SELECT key FROM jsonb_object_keys(parameters) key,
                                    regexp_replace(query, '\s+', '', 'g') packed
                    ORDER BY strpos(packed, '{{' || key || '}}')) AS holes
    FROM weir.frames))";

// $1 has the words to search for. Only what a list shows is sent, as a frame can be large.
constexpr const char* kFrames = R"(
  SELECT to_jsonb(ARRAY(
    SELECT jsonb_build_object(
      'name', name, 'description', left(s.description, 500), 'holes', holes,
      'isComplete', true = ALL (SELECT value ? 'default' FROM jsonb_each(parameters)))
    FROM weir.search_frames($1) s JOIN frames USING (name) ORDER BY rank DESC, name LIMIT 50)))";

// $1 is the name.
constexpr const char* kFrame = R"(
  SELECT to_jsonb(f)
  FROM (SELECT name, description, help, parameters, holes FROM frames WHERE name = $1) f)";

// $1 is a part of the name.
constexpr const char* kViews = R"(
  WITH found AS (
    SELECT name::text, state, left(obj_description(name, 'pg_class'), 500) AS comment,
           extract(epoch FROM lag) AS lag
    FROM weir.queries JOIN pg_class ON oid = name
    WHERE kind = 'view' AND relpersistence <> 't' AND strpos(lower(name::text), lower($1)) > 0)
  SELECT jsonb_build_object(
    'total', (SELECT count(*) FROM found),
    'views', to_jsonb(ARRAY(SELECT f FROM found f ORDER BY lower(name) <> lower($1), name
                            LIMIT 200))))";

// $1 is a part of a name. Of many queries, those in trouble are shown first. A frame's query is
// shown once, for all the views that were opened on it; `names` begins with the best one to read.
// It goes on from a WITH query `named`, which is kNamedQueries.
constexpr const char* kPipeline = R"(
  letters AS (
    SELECT coalesce(query, stream) AS name, count(*) AS dead_letters
    FROM weir.dead_letters GROUP BY 1
  ), merged AS (
    SELECT DISTINCT ON (runs) named.*, array_agg(name) OVER same AS names,
           array_agg(name) FILTER (WHERE name <> runs AND relpersistence <> 't') OVER same
             AS opened_as
    FROM named JOIN pg_class ON oid = name
    WINDOW same AS (PARTITION BY runs ORDER BY relpersistence = 't', name = runs, name::text
                    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
  ), queries AS (
    SELECT runs AS name, names, opened_as, runs_as AS kind,
           state, events_in, lag_events, extract(epoch FROM lag) AS lag, state_bytes, shed_events,
           left(last_error, 2000) AS last_error, left(definition, 8000) AS definition,
           sources, target, dead_letters, pg_has_role(relowner, 'USAGE') AS is_owned
    FROM merged m JOIN pg_class ON oid = runs LEFT JOIN letters ON letters.name = runs
    WHERE strpos(lower(concat(runs, opened_as, sources, target)), lower($1)) > 0
  ), shown AS (
    SELECT * FROM queries
    ORDER BY state <> 'failed', state <> 'paused', coalesce(lag, 0) < 5, name::text LIMIT 100
  ), linked AS (
    SELECT unnest(sources || target || name || opened_as) AS name FROM shown
  ), streams AS (
    SELECT s.*, dead_letters, pg_has_role(relowner, 'USAGE') AS is_owned
    FROM weir.streams s JOIN pg_class ON oid = name LEFT JOIN letters USING (name)
    WHERE strpos(lower(name::text), lower($1)) > 0 OR name IN (TABLE linked)
    ORDER BY name NOT IN (TABLE linked), name::text LIMIT 200
  ), subscriptions AS (
    SELECT name, relation, state, lag_events FROM weir.subscriptions
    WHERE relation IN (TABLE linked UNION SELECT name FROM streams) ORDER BY name LIMIT 100)
  SELECT jsonb_build_object(
    'time', extract(epoch FROM now()),
    'total', (SELECT count(*) FROM queries),
    'queries', to_jsonb(ARRAY(SELECT q FROM shown q ORDER BY name::text)),
    'streams', to_jsonb(ARRAY(SELECT s FROM streams s ORDER BY name::text)),
    'subscriptions', to_jsonb(ARRAY(SELECT s FROM subscriptions s)),
    'kinds', (SELECT jsonb_object_agg(name, relkind) FROM linked JOIN pg_class ON oid = name)))";

// $1 is a query or a stream, and $2 an offset.
constexpr const char* kLetters = R"(
  WITH found AS NOT MATERIALIZED (
    SELECT * FROM weir.dead_letters WHERE coalesce(query, stream) = to_regclass($1))
  SELECT jsonb_build_object(
    'total', count(*), 'errors', count(*) FILTER (WHERE reason = 'error'),
    'offset', $2::bigint, 'limit', 10,
    'letters', to_jsonb(ARRAY(
      SELECT l FROM (SELECT reason, left(message, 2000) AS message, recorded_at,
                            left(event::text, 2000) AS event
                     FROM found ORDER BY recorded_at DESC, 2, 4 LIMIT 10 OFFSET $2::bigint) l)))
  FROM found)";

class Listing final : public Subject {
 public:
  Listing(const std::string& query, Connection::Parameters parameters)
      : query_("WITH made (doc) AS MATERIALIZED (SELECT doc::text FROM (" + query +
               ") q (doc)) SELECT CASE WHEN octet_length(doc) <= " +
               std::to_string(kLargestSubject) + " THEN doc END FROM made"),
        parameters_(std::move(parameters)) {}

  std::string read(Reader& reader) override {
    std::string json = reader.connection().value(query_, parameters_);
    if (json.empty()) throw Problem(Status::kTooLarge, "this is too large to show");
    return json;
  }
  [[nodiscard]] bool is_stored() const override { return false; }

 private:
  std::string query_;
  Connection::Parameters parameters_;
};

std::unique_ptr<Subject> listing(const std::string& query, Connection::Parameters parameters) {
  return std::make_unique<Listing>(query, std::move(parameters));
}

}  // namespace

std::unique_ptr<Subject> make_subject(const Fields& fields) {
  const std::string kind = fields.get("subject");
  const std::string words = fields.find("words").value_or("");
  if (kind == "rows") return std::make_unique<ViewPage>(fields);
  if (kind == "frames") return listing(std::string(kWithFrames) + kFrames, {words});
  if (kind == "frame") return listing(std::string(kWithFrames) + kFrame, {fields.get("name")});
  if (kind == "views") return listing(kViews, {words});
  if (kind == "pipeline")
    return listing(std::string("WITH named AS (") + kNamedQueries + ")," + kPipeline, {words});
  if (kind == "letters")
    return listing(kLetters, {fields.get("name"), std::to_string(fields.count("offset"))});
  throw Problem(Status::kBadRequest, "there is no subject \"" + kind + '"');
}

}  // namespace weir::console
