// What a rule rewrites a statement with. It moves forward over the typed tokens, keeping or
// dropping each and inserting stock SQL between them, and builds the position map as it goes.
#pragma once

#include <string>
#include <string_view>

#include "syntax/lexer.h"
#include "syntax/position_map.h"

namespace weir::syntax {

struct StockSql {
  std::string text;
  PositionMap positions;
};

// Phrases are as for Lexer::accept(). The editor never moves past the end of its statement.
class Editor {
 public:
  // The statement starts at `offset` and has no unterminated token.
  Editor(std::string_view typed, Dialect dialect, std::size_t offset);

  [[nodiscard]] const Token& token() const { return token_; }
  [[nodiscard]] bool at_end() const { return token_.ends_statement(); }
  [[nodiscard]] bool at(std::string_view phrase) const { return Lexer(before_).accept(phrase); }

  // Reads on from the token after the current one.
  [[nodiscard]] Lexer ahead() const { return after_; }

  void keep();
  void drop();

  // These do nothing and return false unless the phrase comes next.
  bool keep(std::string_view phrase);
  bool drop(std::string_view phrase);
  bool replace(std::string_view phrase, std::string_view sql);

  // Adds whole tokens before the current one, at which any error in them will point.
  void insert(std::string_view sql);

  // One token; or, at an opening parenthesis or bracket, all up to and with its partner.
  void keep_item();

  // A name or a string, with its UESCAPE clause if it has one.
  void keep_literal();

  void keep_name();
  void keep_qualified_name();

  // Throws a syntax error at the current token. `hint` is a string literal.
  [[noreturn]] void fail(const char* hint = nullptr) const;

  // Keeps the rest of the statement, without its semicolon.
  StockSql finish() &&;

 private:
  void advance();
  void start_piece(bool copied);

  std::string_view typed_;
  Lexer before_;
  Lexer after_;
  Token token_;
  StockSql out_;

  // The end of the last token, if it was kept and nothing has been inserted since.
  std::size_t copied_to_ = std::string_view::npos;
};

}  // namespace weir::syntax
