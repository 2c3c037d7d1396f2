#include "connector/registry.h"

#include <dlfcn.h>

#include <new>

#include "pg/joined.h"
#include "pg/nodes.h"

extern "C" {
#include "storage/fd.h"
#include "utils/memutils.h"
}

namespace weir::connector {
namespace {

constexpr std::string_view kModulePrefix = "pg_weir_";
constexpr std::string_view kModuleSuffix = DLSUFFIX;

// Sets `path` to the library of the one that is wanted. Its name is thus never part of a path.
const char* installed_connectors(std::string_view wanted, const char*& path) {
  List* names = list_make2(pstrdup("file"), pstrdup("function"));
  DIR* folder = AllocateDir(pkglib_path);
  while (const dirent* entry = ReadDir(folder, pkglib_path)) {
    std::string_view name = entry->d_name;
    if (!name.starts_with(kModulePrefix) || !name.ends_with(kModuleSuffix)) continue;
    name.remove_prefix(kModulePrefix.size());
    name.remove_suffix(kModuleSuffix.size());
    names = lappend(names, pnstrdup(name.data(), name.size()));
    if (name == wanted) path = psprintf("%s/%s", pkglib_path, entry->d_name);
  }
  FreeDir(folder);
  list_sort(names, [](const ListCell* left, const ListCell* right) {
    return strcmp(static_cast<const char*>(lfirst(left)), static_cast<const char*>(lfirst(right)));
  });
  return pg::joined(names);
}

const Connector& load_connector(const char* name) {
  const char* path = nullptr;
  const char* installed = installed_connectors(name, path);
  if (path == nullptr) {
    ereport(
        ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
        errmsg("connector \"%s\" is not installed", name),
        errdetail("The installed connectors are: %s.", installed),
        errhint("http needs libcurl, kafka librdkafka and mqtt libmosquitto. Install those with "
                "\"make deps\", and build pg_weir again."));
  }
  // It is never closed, for its threads may outlast its objects.
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* entry = library == nullptr ? nullptr : dlsym(library, "weir_connector");
  if (entry == nullptr) {
    const char* cause = dlerror();
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_FILE),
            errmsg("connector \"%s\" cannot be loaded: %s", name, cause));
  }
  return *reinterpret_cast<decltype(&weir_connector)>(entry)();
}

struct Module {
  const char* name;
  const Connector* connector;
};
List* modules = NIL;  // those that this process has loaded

}  // namespace

const Connector& find_connector(const char* name) {
  if (strcmp(name, "file") == 0) return kFileConnector;
  if (strcmp(name, "function") == 0) return kFunctionConnector;
  for (const Module* loaded : pg::each<Module>(modules)) {
    if (strcmp(name, loaded->name) == 0) return *loaded->connector;
  }
  const Connector& connector = load_connector(name);
  MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
  modules = lappend(modules, new (palloc(sizeof(Module))) Module{pstrdup(name), &connector});
  MemoryContextSwitchTo(outer);
  return connector;
}

}  // namespace weir::connector
