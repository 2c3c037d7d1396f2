# Divides the C++ files that it is given into bundles, and prints each as a line of paths. A bundle
# is compiled as one unit, and so reads its headers and instantiates their templates once.
#
# A file must mean in a bundle what it means alone. So it follows only files of its own layer and
# namespace whose private names it does not mention, and no private name may be one that another
# file of the bundle sees declared in the same namespace. A file that defines macros stays alone.
#
# The scan relies on clang-format, which leaves only the declarations of a namespace unindented.

BEGIN {
  MOST_LINES = 5000
  # Any number of files may repeat such a line.
  IMPORT = "^using [A-Za-z0-9_:]+;"
  for (argument = 1; argument < ARGC; argument++)
    place(ARGV[argument])
  for (bundle = 1; bundle <= bundles; bundle++)
    print substr(members[bundle], 2)
}

function folder_of(path) {
  sub(/\/[^\/]*$/, "", path)
  return path
}

# Such as src/runtime, for the files of its subfolders too.
function layer_of(path,    parts) {
  split(folder_of(path), parts, "/")
  return parts[1] "/" parts[2]
}

# The name that an unindented line declares, if any.
function declared_by(line,    count, words) {
  if (line !~ /^[A-Za-z_[}]/ || line ~ /^(template|namespace|static_assert|extern "C"|[A-Z_]+\()/)
    return ""
  gsub(/\[\[[^]]*\]\]|__attribute__\(\(.*\)\)|alignas\([^)]*\)/, "", line)
  while (gsub(/<[^<>]*>/, "", line)) {}
  if (line ~ /^using /)
    sub(/^using ([A-Za-z0-9_]+::)*/, "", line)
  if (!sub(/( final| =| :| ?[({;[]).*/, "", line))
    return ""
  count = split(line, words, /[ *&]+/)
  return words[count] ~ /^[A-Za-z0-9_]+$/ ? words[count] : ""
}

# Finds a file's length, the project's headers that it includes, and three lists of names: those
# that it declares, those of them that are private, and all that it mentions.
function scan(file,    is_source, line, space, is_private, name, parts, count, i, seen) {
  if (file in lines)
    return
  lines[file] = 0
  is_source = file ~ /\.cpp$/
  while ((getline line < file) > 0) {
    lines[file]++
    if (line ~ /^#include "/) {
      split(line, parts, "\"")
      includes[file] = includes[file] " src/" parts[2] " " folder_of(file) "/" parts[2]
    } else if (line ~ /^#(define|undef|pragma GCC (target|optimize))|^using namespace/) {
      is_alone[file] = 1
    } else if (line == "namespace {" || line == "}  // namespace") {
      is_private = line == "namespace {"
    } else if (line ~ /^namespace weir/) {
      split(line, parts, " ")
      space_of[file] = space = parts[2] "::"
    } else if (line !~ /^#/) {
      if ((name = declared_by(line)) != "") {
        declared[file] = declared[file] " " space name
        if (is_source && (is_private || line ~ /^(static|using|constexpr) /) && line !~ IMPORT)
          private[file] = private[file] " " space name
      }
      if (!is_source)
        continue
      gsub(/"([^"\\]|\\.)*"|\/\/.*|(\.|->|::)[A-Za-z0-9_]+/, " ", line)
      count = split(line, parts, /[^A-Za-z0-9_]+/)
      for (i = 1; i <= count; i++) {
        if (!seen[space parts[i]]++)
          mentioned[file] = mentioned[file] " " space parts[i]
      }
    }
  }
  close(file)
}

# What a file and the headers that it reaches declare.
function visible_in(file, visited,    names, headers, count, i) {
  if (visited[file]++)
    return ""
  scan(file)
  names = declared[file]
  count = split(includes[file], headers, " ")
  for (i = 1; i <= count; i++)
    names = names visible_in(headers[i], visited)
  return names
}

function has_any(set, bundle, names,    i) {
  for (i in names) {
    if ((bundle, names[i]) in set)
      return 1
  }
  return 0
}

function add(set, bundle, names,    i) {
  for (i in names)
    set[bundle, names[i]] = 1
}

function place(file,    visited, visible, used, own, group, bundle) {
  split(visible_in(file, visited), visible, " ")
  split(mentioned[file], used, " ")
  split(private[file], own, " ")
  # The server's headers redefine some of the C library's names.
  group = file in is_alone ? file : layer_of(file) " " space_of[file] ("src/pg/server.h" in visited)
  for (bundle = 1; bundle <= bundles; bundle++) {
    if (group_of[bundle] == group && size[bundle] + lines[file] <= MOST_LINES &&
        !has_any(private_in, bundle, used) && !has_any(private_in, bundle, visible) &&
        !has_any(visible_in_any, bundle, own))
      break
  }
  if (bundle > bundles)
    group_of[++bundles] = group
  members[bundle] = members[bundle] " " file
  size[bundle] += lines[file]
  add(visible_in_any, bundle, visible)
  add(private_in, bundle, own)
}
