// Measures the time from a COMMIT's return until another session can read its effect.
//
//   delay TRANSACTIONS INSERT COUNT
//
// Runs the statement INSERT a thousand times a second, while a reader repeats the query COUNT,
// which says how many of them have had their effect. Transactions reach a view in commit order, so
// the n-th to commit is readable once the count is n. The reader pauses between queries, to leave
// the processor to the server, and so a delay is overstated by up to a pause and a query.
//
// Prints the commits a second that were reached, and the 50th and 99th percentiles in milliseconds.
#include <libpq-fe.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

constexpr std::chrono::milliseconds kPeriod{1};
constexpr std::chrono::microseconds kReaderPause{250};
constexpr std::chrono::seconds kPatience{60};
// Several, so that the rate holds on a disk that takes more than a period to commit.
constexpr int kWriters = 4;

[[noreturn]] void fail(const char* message) {
  std::cerr << "delay: " << message << '\n';
  std::_Exit(EXIT_FAILURE);
}

// A prepared statement on a connection of its own, to the server that the PG* variables name.
class Statement {
 public:
  explicit Statement(const char* text) : connection_(PQconnectdb(""), PQfinish) {
    checked(PQprepare(connection_.get(), "", text, 0, nullptr));
  }

  // Returns the number in the first row, or 0 if there is no row.
  int run() {
    const Result result =
        checked(PQexecPrepared(connection_.get(), "", 0, nullptr, nullptr, nullptr, 0));
    return PQntuples(result.get()) == 0 ? 0 : std::stoi(PQgetvalue(result.get(), 0, 0));
  }

 private:
  using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  Result checked(PGresult* result) {
    const ExecStatusType status = PQresultStatus(result);
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
      fail(PQerrorMessage(connection_.get()));
    }
    return {result, PQclear};
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

// When the count was first seen to have reached 1, 2, ... `transactions`.
std::vector<Clock::time_point> watch(Statement& count, size_t transactions) {
  std::vector<Clock::time_point> readable;
  Clock::time_point progress = Clock::now();
  while (readable.size() < transactions) {
    const size_t seen = count.run();
    if (seen > readable.size()) {
      progress = Clock::now();
      readable.resize(seen, progress);
    } else if (Clock::now() - progress > kPatience) {
      fail("the count has stopped rising");
    }
    std::this_thread::sleep_for(kReaderPause);
  }
  return readable;
}

}  // namespace

int main(int argc, char** argv) {
  const int transactions = argc == 4 ? std::atoi(argv[1]) : 0;
  if (transactions <= 0) fail("usage: delay TRANSACTIONS INSERT COUNT");

  Statement count(argv[3]);
  std::vector<Statement> inserts;
  inserts.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) inserts.emplace_back(argv[2]);

  std::vector<Clock::time_point> committed(transactions);
  std::vector<std::thread> writers;
  writers.reserve(kWriters);
  const Clock::time_point start = Clock::now();
  for (int writer = 0; writer < kWriters; ++writer) {
    writers.emplace_back([&, writer] {
      for (int i = writer; i < transactions; i += kWriters) {
        std::this_thread::sleep_until(start + i * kPeriod);
        inserts[writer].run();
        committed[i] = Clock::now();
      }
    });
  }
  const std::vector<Clock::time_point> readable = watch(count, committed.size());
  for (std::thread& writer : writers) writer.join();

  std::sort(committed.begin(), committed.end());
  std::vector<double> delays(committed.size());
  for (size_t i = 0; i < delays.size(); ++i) {
    delays[i] = std::max(0.0, Milliseconds(readable[i] - committed[i]).count());
  }
  std::sort(delays.begin(), delays.end());
  std::cout << 1000.0 * transactions / Milliseconds(committed.back() - start).count() << ' '
            << delays[delays.size() / 2] << ' ' << delays[delays.size() * 99 / 100] << '\n';
}
