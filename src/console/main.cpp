// weir-console: a web server that shows a database's frames, continuous views and pipeline. It is a
// client of PostgreSQL like any other, and shares no code with the extension.
//
// A request passes the listener (listener.h) and the guards (routes.cpp). What a page watches is
// read by its role's feed (feed.h), and what it changes is a command (commands.h). The page itself
// is in web/.

#include <getopt.h>
#include <libpq-fe.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include "console/headers.h"
#include "console/listener.h"
#include "console/routes.h"

namespace weir::console {
namespace {

constexpr const char* kUsage = R"(weir-console serves the web console of pg_weir.

Usage: weir-console [OPTION]... DATABASE

DATABASE is a name or a connection string, as for psql; or set PGDATABASE. People
sign in with a role and its password, so neither is given here.

  --listen ADDRESS   listen on this address (default 127.0.0.1)
  --port PORT        and on this port (default 8432; 0 takes any that is free)
  --allow-host NAME  answer to this host name too; may be repeated
  --help             show this, and exit
)";

struct Options {
  std::string address = "127.0.0.1";
  int port = 8432;
  Site site;
};

int port_number(const std::string& text) {
  if (text.empty() || text.size() > 5 || text.find_first_not_of("0123456789") != text.npos ||
      std::stoi(text) > 65535) {
    throw std::invalid_argument("--port takes a number from 0 to 65535");
  }
  return std::stoi(text);
}

// Otherwise a slip would show only when somebody signs in.
void check_connection_string(const std::string& database) {
  if (database.find('=') == database.npos && database.find("://") == database.npos) return;
  char* message = nullptr;
  PQconninfoOption* parsed = PQconninfoParse(database.c_str(), &message);
  const std::string problem = message == nullptr ? "" : message;
  PQconninfoFree(parsed);
  PQfreemem(message);
  if (!problem.empty()) throw std::invalid_argument(problem.substr(0, problem.find('\n')));
}

Options read_options(int count, char** arguments) {
  constexpr std::array<option, 5> kKnown = {{{"listen", required_argument, nullptr, 'l'},
                                             {"port", required_argument, nullptr, 'p'},
                                             {"allow-host", required_argument, nullptr, 'n'},
                                             {"help", no_argument, nullptr, 'h'},
                                             {}}};
  Options options;
  for (int code = 0; (code = getopt_long(count, arguments, "", kKnown.data(), nullptr)) != -1;) {
    if (code == 'l') {
      options.address = optarg;
      // The library would take that to mean every address.
      if (options.address.empty()) throw std::invalid_argument("--listen takes an address");
    } else if (code == 'p') {
      options.port = port_number(optarg);
    } else if (code == 'n') {
      if (host_name(optarg).empty())
        throw std::invalid_argument("--allow-host takes a name such as weir.example.com");
      options.site.hosts.insert(host_name(optarg));
    } else {
      std::fputs(kUsage, code == 'h' ? stdout : stderr);
      std::exit(code == 'h' ? EXIT_SUCCESS : EXIT_FAILURE);
    }
  }
  const char* database = optind < count ? arguments[optind] : std::getenv("PGDATABASE");
  if (database == nullptr || optind + 1 < count)
    throw std::invalid_argument("name one database; --help says how");
  check_connection_string(options.site.database = database);
  return options;
}

[[noreturn]] void run(Options options) {
  std::signal(SIGPIPE, SIG_IGN);
  const bool is_ipv6 = options.address.find(':') != std::string::npos;
  const std::string host = is_ipv6 ? '[' + options.address + ']' : options.address;
  options.site.hosts.insert(host_name(host));

  Listener listener;
  add_routes(listener, options.site);
  const int port = listener.bind(options.address, options.port);
  if (!host.starts_with("127.") && host != "localhost" && host != "[::1]") {
    std::fputs("weir-console: passwords reach this address unencrypted, unless through a proxy\n",
               stderr);
  }
  std::printf("weir-console is at http://%s:%d/\n", host.c_str(), port);
  std::fflush(stdout);
  // There is nothing to save, so a signal may simply end the process.
  listener.serve();
}

}  // namespace
}  // namespace weir::console

int main(int count, char** arguments) {
  try {
    weir::console::run(weir::console::read_options(count, arguments));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weir-console: %s\n", error.what());
  }
  return EXIT_FAILURE;
}
