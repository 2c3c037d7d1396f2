#include "console/routes.h"

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include "console/commands.h"
#include "console/download.h"
#include "console/metrics.h"
#include "console/pages.h"
#include "console/sessions.h"

namespace weir::console {
namespace {

using namespace std::chrono_literals;
using httplib::Request;
using httplib::Response;

constexpr std::size_t kMostSubjects = 24;  // of one event stream
constexpr const char* kJson = "application/json";
constexpr const char* kText = "text/plain; charset=utf-8";

httplib::Headers safety_headers() {
  return {{"Content-Security-Policy",
           "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
           "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
           "require-trusted-types-for 'script'"},
          {"Cross-Origin-Opener-Policy", "same-origin"},
          {"Cross-Origin-Resource-Policy", "same-origin"},
          {"Referrer-Policy", "same-origin"},
          {"X-Content-Type-Options", "nosniff"},
          {"Cache-Control", "no-store"}};
}

const char* content_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  return kText;
}

// The page's script reads JSON. All else is read by a person.
void report(const Problem& problem, const Request& request, Response& response) {
  response.status = static_cast<int>(problem.status());
  if (problem.status() == Status::kTooMany) response.set_header("Retry-After", "10");
  if (request.path.starts_with("/api/") && request.path != "/api/csv")
    return response.set_content(problem.json(), kJson);
  response.set_content(problem.text(), kText);
}

// A browser keeps one set of cookies for all the ports of a host.
std::string cookie_name(const Request& request) {
  return "weir_console_" + std::to_string(request.local_port);
}

void set_cookie(const Request& request, Response& response, const std::string& token) {
  const bool is_secure = request.get_header_value("Origin").starts_with("https:");
  response.set_header("Set-Cookie",
                      cookie_name(request) + '=' + token + "; HttpOnly; SameSite=Strict" +
                          (is_secure ? "; Secure" : "") + (token.empty() ? "; Max-Age=0" : ""));
}

std::string session_json(const Session& session) {
  return R"({"role":)" + json_string(session.feed->account().role()) + R"(,"database":)" +
         json_string(session.database) + '}';
}

// Sends a mailbox as server-sent events, each named for its slot.
struct EventStream {
  std::shared_ptr<Session> session;
  Quota::Share share;
  std::shared_ptr<Mailbox> mailbox;
  Clock::time_point sent_at;

  bool operator()(std::size_t, httplib::DataSink& sink) {
    const auto [slot, message] = mailbox->take(500ms);
    if (session->is_over()) {
      sink.done();
      return true;
    }
    const Clock::time_point now = Clock::now();
    session->used_at = now;
    // The heartbeat tells the page, and any proxy, that the stream is alive.
    if (!message && now - sent_at < 5s) return sink.is_writable();
    sent_at = now;
    const std::string event = message ? "event: " + std::to_string(slot) + "\ndata: " + *message
                                      : std::string("event: heartbeat\ndata:");
    return sink.write((event + "\n\n").data(), event.size() + 2);
  }
};

class Routes {
 public:
  explicit Routes(Site site) : hosts_(std::move(site.hosts)), sessions_(std::move(site.database)) {
    hosts_.insert({"localhost", "127.0.0.1", "::1"});
  }

  // Runs before a request's body is read.
  void admit(const Request& request) {
    const std::shared_ptr<Session> session = find_session(request);
    requests_.take(session ? session->token : request.remote_addr);

    // Another site's name, made to resolve to this address, would pass every test of origin.
    const std::string host = request.get_header_value("Host");
    const std::string name = host_name(host);
    if (request.get_header_value_count("Host") != 1 || name.empty() ||
        (!hosts_.contains(name) && name != request.local_addr)) {
      throw Problem(Status::kForbidden, "the console does not answer to this host name",
                    "Start it with --allow-host NAME.");
    }

    // Other sites may link to the page, and no more. To a cookie, another port is the same site.
    const bool is_read = request.method == "GET" || request.method == "HEAD";
    const std::string origin = request.get_header_value("Origin");
    const std::string site = request.get_header_value("Sec-Fetch-Site");
    const bool is_own = origin.empty() ? is_read && (site.empty() || site == "none" ||
                                                     site == "same-origin" || request.path == "/")
                                       : origin == "http://" + host || origin == "https://" + host;
    if (!is_own) throw Problem(Status::kForbidden, "the request comes from another site");

    // A small body could unpack to a huge one.
    if (request.has_header("Content-Encoding"))
      throw Problem(Status::kBadRequest, "a request may not be compressed");
  }

  void sign_in(const Request& request, Response& response) {
    const Fields fields(request.params);
    const auto session =
        sessions_.sign_in({fields.get("role"), fields.get("password")}, request.remote_addr);
    if (const auto earlier = find_session(request)) earlier->is_ended = true;
    set_cookie(request, response, session->token);
    response.set_content(session_json(*session), kJson);
  }

  void sign_out(const Request& request, Response& response) {
    if (const auto session = find_session(request)) session->is_ended = true;
    set_cookie(request, response, "");
    response.set_content("null", kJson);
  }

  void show_session(const Request& request, Response& response) {
    const auto session = find_session(request);
    response.set_content(session ? session_json(*session) : "null", kJson);
  }

  // The fields of the first subject begin with "0.", and so on.
  void send_events(const Request& request, Response& response) {
    const auto session = session_of(request);
    const Fields fields(request.params);
    std::vector<Fields> subjects;
    while (fields.find(std::to_string(subjects.size()) + ".subject") &&
           subjects.size() <= kMostSubjects) {
      subjects.push_back(fields.under(std::to_string(subjects.size()) + '.'));
    }
    if (subjects.size() > kMostSubjects) {
      throw Problem(Status::kBadRequest,
                    "a page can watch at most " + std::to_string(kMostSubjects) + " results");
    }
    response.set_header("X-Accel-Buffering", "no");
    response.set_chunked_content_provider(
        "text/event-stream",
        EventStream{session, session->event_streams.take(), session->feed->watch(subjects), {}});
  }

  void send_csv(const Request& request, Response& response) {
    const auto download =
        std::make_shared<Download>(session_of(request)->feed->account(), Fields(request.params));
    response.set_header("Content-Disposition", "attachment; filename=" + download->name());
    response.set_chunked_content_provider("text/csv; charset=utf-8",
                                          [download](std::size_t, httplib::DataSink& sink) {
                                            download->send([&](std::string_view text) {
                                              if (!sink.write(text.data(), text.size()))
                                                throw std::runtime_error("the browser has gone");
                                            });
                                            sink.done();
                                            return true;
                                          });
  }

  void run(const Request& request, Response& response) {
    const auto session = session_of(request);
    const Command command = find_command(request.matches[1].str());
    Account& account = session->feed->account();
    const Quota::Share share = account.commands.take();
    Connection connection = account.connect(Use::kRequest);
    response.set_content(command(connection, Fields(request.params)), kJson);
  }

  void send_metrics(const Request& request, Response& response) {
    try {
      const auto credentials = basic_credentials(request.get_header_value("Authorization"));
      if (!credentials) throw Problem(Status::kNotSignedIn, "metrics need a role and its password");
      const Quota::Share share = scrapes_.take();
      Connection connection = sessions_.authenticate(*credentials, request.remote_addr);
      response.set_content(metrics(connection), "text/plain; version=0.0.4; charset=utf-8");
    } catch (const Problem& problem) {
      if (problem.status() == Status::kNotSignedIn)
        response.set_header("WWW-Authenticate", R"(Basic realm="weir-console", charset="UTF-8")");
      throw;
    }
  }

 private:
  std::shared_ptr<Session> find_session(const Request& request) {
    const std::string cookies = request.get_header_value("Cookie");
    return sessions_.find(std::string(cookie_value(cookies, cookie_name(request))));
  }

  std::shared_ptr<Session> session_of(const Request& request) {
    if (auto session = find_session(request)) return session;
    throw Problem(Status::kNotSignedIn, "you are not signed in");
  }

  std::set<std::string> hosts_;
  Sessions sessions_;
  RateLimit requests_{200, 50ms, "requests"};
  Quota scrapes_{4, "requests for metrics at once"};
};

}  // namespace

void add_routes(httplib::Server& server, Site site) {
  const auto routes = std::make_shared<Routes>(std::move(site));
  const auto to = [&](void (Routes::*method)(const Request&, Response&)) {
    return httplib::Server::Handler([routes, method](const Request& request, Response& response) {
      ((*routes).*method)(request, response);
    });
  };

  server.set_default_headers(safety_headers());
  server.set_pre_routing_handler([routes](const Request& request, Response&) {
    routes->admit(request);
    return httplib::Server::HandlerResponse::Unhandled;
  });
  server.set_exception_handler(
      [](const Request& request, Response& response, std::exception_ptr thrown) {
        try {
          std::rethrow_exception(std::move(thrown));
        } catch (const Problem& problem) {
          report(problem, request, response);
        } catch (const std::exception& error) {
          report(Problem(Status::kInternal, error.what()), request, response);
        }
      });

  for (const Page& page : pages()) {
    server.Get(page.name == "index.html" ? "/" : '/' + std::string(page.name),
               [&page](const Request&, Response& response) {
                 response.set_content(page.content.data(), page.content.size(),
                                      content_type(page.name));
               });
  }
  server.Get("/metrics", to(&Routes::send_metrics));
  server.Get("/api/session", to(&Routes::show_session));
  server.Get("/api/events", to(&Routes::send_events));
  server.Get("/api/csv", to(&Routes::send_csv));
  server.Post("/api/sign-in", to(&Routes::sign_in));
  server.Post("/api/sign-out", to(&Routes::sign_out));
  server.Post("/api/([a-z-]{1,20})", to(&Routes::run));
}

}  // namespace weir::console
