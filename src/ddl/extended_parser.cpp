#include "ddl/extended_parser.h"

#include "ddl/pattern_syntax.h"
#include "ddl/raw_locations.h"
#include "ddl/stray_calls.h"
#include "pg/error.h"
#include "pg/nodes.h"
#include "syntax/clauses.h"
#include "syntax/error.h"
#include "syntax/rewriter.h"
#include "syntax/select_stream.h"

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
}

namespace weir::ddl {
namespace {

// What the grammar is reading, and what the user wrote.
struct Source {
  const char* typed;
  const char* parsed;
  const syntax::PositionMap* positions = nullptr;  // null if the two have the same offsets
};

bool parsed_clauses = false;

syntax::Dialect current_dialect() { return {standard_conforming_strings}; }

// An error's position counts characters from 1, where all else counts bytes from 0.
int error_position_at(const char* text, std::size_t offset) {
  return errposition(pg_mbstrlen_with_len(text, static_cast<int>(offset)) + 1);
}

std::size_t offset_of_position(const char* text, int position) {
  if (position == 1) return 0;
  return pg_mbcharcliplen(text, static_cast<int>(strlen(text)), position - 1);
}

// An error context callback that makes the grammar's errors and warnings speak of the typed text.
// Amending them in flight costs a statement that parses next to nothing.
void restate_error(void* argument) {
  const Source& source = *static_cast<const Source*>(argument);
  const int position = geterrposition();
  if (position <= 0) return;
  syntax::Origin origin{offset_of_position(source.parsed, position), true};
  if (source.positions != nullptr) origin = source.positions->origin_of(origin.offset);
  error_position_at(source.typed, origin.offset);
  if (geterrcode() != ERRCODE_SYNTAX_ERROR) return;

  if (source.positions == nullptr) {
    const syntax::Lexer text(source.typed, current_dialect());
    if (const char* hint = syntax::select_stream_hint(text, origin.offset)) errhint("%s", hint);
  } else if (!origin.copied) {
    // The message quotes a token that the user never wrote.
    const auto token = syntax::Lexer(source.typed, current_dialect(), origin.offset).next().text;
    if (token.empty()) {
      errmsg("syntax error at end of input");
    } else {
      errmsg("syntax error at or near \"%.*s\"", static_cast<int>(token.size()), token.data());
    }
  }
}

List* parse(Source source) {
  ErrorContextCallback callback{error_context_stack, restate_error, &source};
  error_context_stack = &callback;
  List* statements = raw_parser(source.parsed, RAW_PARSE_DEFAULT);
  error_context_stack = callback.previous;
  return statements;
}

bool ends_before(const RawStmt* statement, std::size_t offset) {
  // A length of 0 stands for the rest of the text.
  return statement->stmt_len != 0 &&
         statement->stmt_location + statement->stmt_len <= static_cast<int>(offset);
}

// SELECT STREAM names a stream's row type, which a type such as `line` may hide.
void qualify_row_type(Node* node) {
  const auto* call = pg::as<FuncCall>(node);
  if (!IsA(node, FuncCall) || list_length(call->args) < 2 || !IsA(lsecond(call->args), TypeCast) ||
      strcmp(NameListToString(call->funcname), "weir_internal.chunks") != 0 ||
      !IsTransactionState()) {
    return;
  }
  List*& names = lsecond_node(TypeCast, call->args)->typeName->names;
  if (list_length(names) != 1) return;
  const Oid stream = RelnameGetRelid(strVal(linitial(names)));
  if (OidIsValid(stream) && TypenameGetTypid(strVal(linitial(names))) != get_rel_type_id(stream))
    names = lcons(makeString(get_namespace_name(get_rel_namespace(stream))), names);
}

void amend(Node* node) {
  qualify_row_type(node);
  finish_pattern(node);
}

// The grammar takes no lock and holds nothing but memory, so its error needs no rollback.
bool is_stock(const char* text) {
  MemoryContext outer = CurrentMemoryContext;
  volatile bool parses = true;
  PG_TRY();
  { raw_parser(text, RAW_PARSE_DEFAULT); }
  PG_CATCH();
  {
    if (geterrcode() != ERRCODE_SYNTAX_ERROR) PG_RE_THROW();
    MemoryContextSwitchTo(outer);
    FlushErrorState();
    parses = false;
  }
  PG_END_TRY();
  return parses;
}

// The outline gives each statement its bounds; ours then take the place of their placeholders.
List* parse_rewriting(const char* typed, const syntax::Rewriting& rewriting) {
  List* statements = parse({typed, rewriting.outline.c_str()});
  int index = 0;
  for (const auto& [offset, sql] : rewriting.statements) {
    CHECK_FOR_INTERRUPTS();
    while (ends_before(list_nth_node(RawStmt, statements, index), offset)) ++index;
    RawStmt* place = list_nth_node(RawStmt, statements, index);
    if (!IsA(place->stmt, CheckPointStmt)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("pg_weir's syntax is not supported in a BEGIN ATOMIC body"),
              errhint("Pass the statement to weir.execute()."), error_position_at(typed, offset));
    }
    place->stmt = linitial_node(RawStmt, parse({typed, sql.text.c_str(), &sql.positions}))->stmt;
    map_locations(place->stmt, sql.positions, amend);
  }
  return statements;
}

int sqlstate_of(syntax::Fault fault) {
  switch (fault) {
    case syntax::Fault::kSyntax:
      return ERRCODE_SYNTAX_ERROR;
    case syntax::Fault::kUndefined:
      return ERRCODE_UNDEFINED_OBJECT;
    case syntax::Fault::kNotSupported:
      return ERRCODE_FEATURE_NOT_SUPPORTED;
    case syntax::Fault::kTooLong:
      return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case syntax::Fault::kTooDeep:
      return ERRCODE_STATEMENT_TOO_COMPLEX;
  }
  pg_unreachable();
}

// Throws.
syntax::Rewriting rewrite(const char* typed) {
  try {
    return syntax::rewrite(typed, current_dialect(), [](const std::string& sql) {
      return pg::call([&] { return is_stock(sql.c_str()); });
    });
  } catch (const syntax::Error& error) {
    throw_syntax_error(typed, error);
  }
}

}  // namespace

void throw_syntax_error(const char* text, const syntax::Error& error) {
  pg::call([&] {
    ereport(ERROR, errcode(sqlstate_of(error.fault())), errmsg("%s", error.what()),
            error.hint() != nullptr ? errhint("%s", error.hint()) : 0,
            error_position_at(text, error.offset()));
  });
  pg_unreachable();
}

List* parse_extended(const char* text, bool is_continuous) {
  const bool has_clause = syntax::may_have_clause(text) && !is_stock(text);
  parsed_clauses |= has_clause;
  if (!has_clause && !syntax::needs_rewriting(text, current_dialect())) {
    List* statements = parse({text, text});
    // What a later statement calls may yet be created by an earlier one.
    Node* first = statements == NIL ? nullptr : linitial_node(RawStmt, statements)->stmt;
    if (first != nullptr && IsA(first, SelectStmt) && !is_continuous && IsTransactionState())
      refuse_stray_calls(first, text);
    return statements;
  }
  return pg::entry([&] {
    const syntax::Rewriting rewriting = rewrite(text);
    return pg::call([&] { return parse_rewriting(text, rewriting); });
  });
}

bool has_parsed_clauses() { return parsed_clauses; }

}  // namespace weir::ddl
