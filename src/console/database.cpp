#include "console/database.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <exception>

#include "console/problem.h"

namespace weir::console {
namespace {

using namespace std::chrono_literals;

// How long a server that is still there may take, beyond any statement's own time.
constexpr auto kAnswerTime = 10s;

Status status_of(std::string_view code) {
  if (code == "42501") return Status::kForbidden;
  if (code == "42P01") return Status::kNotFound;
  if (code == "55P03" || code == "57014" || code.starts_with("40")) return Status::kBusy;
  if (code.starts_with("57") || code.starts_with("08")) return Status::kUnavailable;
  return Status::kBadRequest;
}

// libpq has the SQLSTATE of a failed connection only in the text of a verbose message. Class 28 is
// for authentication, and 42501 is a lack of CONNECT.
bool is_refusal(std::string_view message) {
  return message.find(":  28000: ") != std::string_view::npos ||
         message.find(":  28P01: ") != std::string_view::npos ||
         message.find(":  42501: ") != std::string_view::npos;
}

// The server's words would tell a stranger which roles exist.
Problem wrong_password() {
  return {Status::kNotSignedIn, "the role or the password is wrong, or the role may not connect"};
}

}  // namespace

void Rows::check() const {
  const ExecStatusType status = PQresultStatus(result_.get());
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE)
    return;
  const auto field = [&](int code) -> std::string {
    const char* text = PQresultErrorField(result_.get(), code);
    return text == nullptr ? "" : text;
  };
  const std::string detail = field(PG_DIAG_MESSAGE_DETAIL);
  const std::string hint = field(PG_DIAG_MESSAGE_HINT);
  throw Problem(status_of(field(PG_DIAG_SQLSTATE)), field(PG_DIAG_MESSAGE_PRIMARY),
                detail + (detail.empty() || hint.empty() ? "" : " ") + hint);
}

Connection::Connection(const std::string& database, const Credentials& credentials, Use use)
    : statement_time_(use == Use::kWatching ? 10s : 60s) {
  open(database, credentials);
  run("SET search_path = pg_catalog, pg_temp");
  // No timeout covers a COMMIT, in which the server copies a download. So it checks on the client.
  run("SELECT set_config(name, value, false) FROM (VALUES ('statement_timeout', $1),"
      " ('lock_timeout', $2), ('default_transaction_read_only', 'on'), ('jit', 'off'),"
      " ('default_transaction_isolation', 'read committed'), ('DateStyle', 'ISO'),"
      " ('IntervalStyle', 'postgres'), ('client_connection_check_interval', '5s')) s (name, value)",
      {std::to_string(statement_time_.count()) + "s", use == Use::kWatching ? "200ms" : "10s"});
}

void Connection::open(const std::string& database, const Credentials& credentials) {
  // In place of an empty name or password, libpq would take the console's own, from the connection
  // string, the environment or a password file.
  if (credentials.role.empty() || credentials.password.empty()) throw wrong_password();

  // Later entries override what the first one's connection string says.
  const std::array<const char*, 6> keys = {
      "dbname", "user", "password", "client_encoding", "fallback_application_name", nullptr};
  const std::array<const char*, 6> values = {
      database.c_str(), credentials.role.c_str(), credentials.password.c_str(),
      "UTF8",           "weir-console",           nullptr};
  connection_.reset(PQconnectStartParams(keys.data(), values.data(), 1));
  PGconn* connection = connection_.get();
  PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
  PQsetNoticeProcessor(
      connection, [](void*, const char*) {}, nullptr);

  const Clock::time_point deadline = Clock::now() + kAnswerTime;
  PostgresPollingStatusType state = PGRES_POLLING_WRITING;
  while (PQstatus(connection) != CONNECTION_BAD && state != PGRES_POLLING_OK &&
         wait_for(state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline)) {
    state = PQconnectPoll(connection);
  }
  if (state != PGRES_POLLING_OK) {
    const std::string_view message = PQerrorMessage(connection);
    const std::string line(message.substr(0, message.find('\n')));
    std::fprintf(stderr, "weir-console: %s\n", line.c_str());
    if (is_refusal(message)) throw wrong_password();
    throw Problem(Status::kUnavailable, "the database cannot be reached");
  }
  if (PQconnectionUsedPassword(connection) == 0) {
    throw Problem(Status::kNotSignedIn, "the database did not check this role's password",
                  "The console lets in only roles whose line in pg_hba.conf asks for a password, "
                  "as scram-sha-256 does.");
  }
  PQsetnonblocking(connection, 1);
}

bool Connection::wait_for(short events, Clock::time_point deadline) {
  pollfd socket{PQsocket(connection_.get()), events, 0};
  int ready = 0;
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    ready = poll(&socket, 1, static_cast<int>(std::max(left, 0ms).count()));
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

void Connection::give_up() {
  connection_.reset();
  throw Problem(Status::kUnavailable, "the connection to the database is lost");
}

void Connection::send(const std::string& statement, const Parameters& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  if (is_lost() ||
      PQsendQueryParams(connection_.get(), statement.c_str(), static_cast<int>(values.size()),
                        nullptr, values.data(), nullptr, nullptr, 0) == 0) {
    give_up();
  }
}

// Nothing once the statement has ended.
std::optional<Rows> Connection::next_result() {
  PGconn* connection = connection_.get();
  const Clock::time_point deadline = Clock::now() + statement_time_ + kAnswerTime;
  while (PQisBusy(connection) != 0) {
    const int unsent = PQflush(connection);
    if (unsent < 0 || !wait_for(unsent == 0 ? POLLIN : POLLIN | POLLOUT, deadline) ||
        PQconsumeInput(connection) == 0) {
      give_up();
    }
  }
  if (PGresult* result = PQgetResult(connection)) return Rows(result);
  if (PQstatus(connection) != CONNECTION_OK) give_up();
  return std::nullopt;
}

Rows Connection::last_result() {
  std::optional<Rows> last;
  while (std::optional<Rows> rows = next_result()) last = std::move(rows);
  if (!last) give_up();
  last->check();
  return std::move(*last);
}

Rows Connection::run(const std::string& statement, const Parameters& parameters) {
  send(statement, parameters);
  return last_result();
}

void Connection::for_each_row(const std::string& query, const Parameters& parameters,
                              const std::function<void(const Rows&)>& take) {
  send(query, parameters);
  if (PQsetSingleRowMode(connection_.get()) == 0) give_up();
  std::exception_ptr failure;
  while (const std::optional<Rows> row = next_result()) {
    if (failure) continue;
    try {
      row->check();
      if (row->size() > 0) take(*row);
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Connection::parse(const std::string& statement) {
  if (is_lost() || PQsendPrepare(connection_.get(), "", statement.c_str(), 0, nullptr) == 0)
    give_up();
  last_result();
}

std::string Connection::value(const std::string& query, const Parameters& parameters) {
  const Rows rows = run(query, parameters);
  if (rows.size() != 1)
    throw Problem(Status::kNotFound, "it does not exist, or you may not see it");
  return std::string(rows.at(0, 0));
}

std::string Connection::change(const std::string& statement, const Parameters& parameters) {
  Transaction transaction(*this, Transaction::Access::kReadWrite);
  run("SET LOCAL lock_timeout = '5s'");
  const Rows rows = run(statement, parameters);
  transaction.commit();
  return std::string(rows.size() == 0 ? "" : rows.at(0, 0));
}

Transaction::Transaction(Connection& connection, Access access) : connection_(connection) {
  connection_.run(access == Access::kReadOnly ? "BEGIN READ ONLY" : "BEGIN READ WRITE");
}

Transaction::~Transaction() {
  if (PQtransactionStatus(connection_.connection_.get()) == PQTRANS_IDLE) return;
  try {
    connection_.run("ROLLBACK");
  } catch (const std::exception&) {
    connection_.connection_.reset();
  }
}

}  // namespace weir::console
