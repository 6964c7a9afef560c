#include "armnn.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>

#include "../basics.h"

Armnn::Armnn(const void* address_inside)
    : address(address_inside),
      library(Library::holding(address_inside)),
      old(library.find("_ZTVN5armnn9profiling16ProfilingServiceE")) {}

void* Armnn::find(const char* prefix, const char* rest) const {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s%s%s", prefix, old ? "5armnn9profiling" : "3arm4pipe", rest);
    return library.find(symbol);
}

static const char* version_in(const char* name) {
    const char* found = name ? strstr(name, "libarmnn.so.") : nullptr;
    return found ? found + strlen("libarmnn.so.") : nullptr;
}

static const char* soname_of(const link_map& library) {
    uintptr_t strings = 0, offset = 0;
    for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
        if (entry->d_tag == DT_SONAME) offset = entry->d_un.d_val;
    }
    return offset && strings >= library.l_addr ? reinterpret_cast<const char*>(strings + offset) : nullptr;
}

// No release exports its version, but the file is named after it. A renamed file still has the major number inside.
void Armnn::describe_release(char* text, size_t size) const {
    Dl_info found;
    link_map* map = nullptr;
    char path[PATH_MAX];
    const char* version = nullptr;
    if (dladdr1(address, &found, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP)) {
        version = version_in(realpath(found.dli_fname, path));
        if (!version) version = version_in(soname_of(*map));
    }
    snprintf(text, size, "Armnn%s%.16s%s", version ? " " : "", version ? version : "",
             version && !strchr(version, '.') ? ".0" : "");
}
