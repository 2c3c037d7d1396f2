// A connection to PostgreSQL, always as a role that has proved its password. No call waits without
// a deadline, and every failure throws a Problem.
#pragma once

#include <libpq-fe.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "console/headers.h"
#include "console/quotas.h"

namespace weir::console {

// Values are text, as their types' output functions write it.
class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result, PQclear) {}

  [[nodiscard]] int size() const { return PQntuples(result_.get()); }
  [[nodiscard]] int width() const { return PQnfields(result_.get()); }
  [[nodiscard]] const char* name(int column) const { return PQfname(result_.get(), column); }
  [[nodiscard]] bool is_null(int row, int column) const {
    return PQgetisnull(result_.get(), row, column) != 0;
  }
  [[nodiscard]] std::string_view at(int row, int column) const {
    return PQgetvalue(result_.get(), row, column);
  }

  // Throws the error that the server sent instead, if it did.
  void check() const;

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

enum class Use {
  kWatching,  // soon gives up a statement, since others wait for the connection
  kRequest,
};

class Connection {
 public:
  using Parameters = std::vector<std::string>;

  // `database` is a name or a connection string. The status is kNotSignedIn if the server refuses
  // the role, and also if it lets the role in without asking for the password: under trust, peer or
  // certificate authentication it is the console's own account that the server believes.
  //
  // Statements are read-only. The search path is only pg_catalog, so no user's function is found by
  // accident, and a regclass is written with its schema.
  Connection(const std::string& database, const Credentials& credentials, Use use);

  Rows run(const std::string& statement, const Parameters& parameters = {});

  // Holds only one row at a time. If `take` throws, the other rows are read and dropped first.
  void for_each_row(const std::string& query, const Parameters& parameters,
                    const std::function<void(const Rows&)>& take);

  // Takes the statement's locks, and neither plans nor runs it.
  void parse(const std::string& statement);

  // Of a query with one row and one column.
  std::string value(const std::string& query, const Parameters& parameters = {});

  // In a transaction of its own that may write. Returns the first value, if there is one.
  std::string change(const std::string& statement, const Parameters& parameters = {});

  [[nodiscard]] bool is_lost() const { return !connection_; }

 private:
  friend class Transaction;

  void open(const std::string& database, const Credentials& credentials);
  void send(const std::string& statement, const Parameters& parameters);
  std::optional<Rows> next_result();
  Rows last_result();
  bool wait_for(short events, Clock::time_point deadline);
  [[noreturn]] void give_up();

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::chrono::seconds statement_time_;
};

// Unless it is committed it is rolled back, and with it whatever it has set.
class Transaction {
 public:
  enum class Access { kReadOnly, kReadWrite };

  Transaction(Connection& connection, Access access);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { connection_.run("COMMIT"); }

 private:
  Connection& connection_;
};

}  // namespace weir::console
