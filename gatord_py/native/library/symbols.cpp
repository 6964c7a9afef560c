#include "symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

#include "basics.h"

static bool is_ours(const void* address) {
    Dl_info ours, found;
    return dladdr(reinterpret_cast<void*>(is_ours), &ours) && dladdr(address, &found) && ours.dli_fbase == found.dli_fbase;
}

// A failed search must not leave its error for the program's next `dlerror`.
static void* look_up(void* handle, const char* symbol) {
    void* found = dlsym(handle, symbol);
    if (!found) dlerror();
    return found && !is_ours(found) ? found : nullptr;
}

Library Library::holding(const void* address) {
    Dl_info found;
    link_map* library = nullptr;
    if (!dladdr1(address, &found, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP)) return {nullptr};
    return {dlopen(*library->l_name ? library->l_name : nullptr, RTLD_LAZY | RTLD_NOLOAD)};
}

void* Library::find(const char* symbol) const { return handle ? look_up(handle, symbol) : nullptr; }

namespace {

struct NthLibrary {
    size_t to_skip;
    const void* address;
};

// An address in the library at this place in the loader's list, or null past its end.
const void* address_in_library(size_t place) {
    NthLibrary search{place, nullptr};
    dl_iterate_phdr(
        [](dl_phdr_info* library, size_t, void* data) {
            auto& search = *static_cast<NthLibrary*>(data);
            if (search.to_skip-- == 0) search.address = library->dlpi_phdr;
            return int(search.address != nullptr);
        },
        &search);
    return search.address;
}

}  // namespace

// The others are closed again, so that the program can still unload them.
Library Library::exporting(const char* symbol) {
    for (size_t place = 0; const void* address = address_in_library(place); ++place) {
        Library tried = holding(address);
        void* found = tried.find(symbol);
        Library library = found ? holding(found) : Library{nullptr};
        if (tried.handle) dlclose(tried.handle);
        if (found) return library;
    }
    return {nullptr};
}

// RTLD_NEXT cannot see a library that Python opened, and after a tail call `caller` is in some other library.
void* original(const char* symbol, const void* caller) {
    void* found = look_up(RTLD_NEXT, symbol);
    if (!found) {
        Library calling = Library::holding(caller);
        found = calling.find(symbol);
        if (calling.handle) dlclose(calling.handle);
    }
    return found ? found : Library::exporting(symbol).find(symbol);
}

size_t symbol_size(const void* symbol) {
    Dl_info found;
    ElfW(Sym)* entry = nullptr;
    bool known = symbol && dladdr1(symbol, &found, reinterpret_cast<void**>(&entry), RTLD_DL_SYMENT) && entry;
    return known ? entry->st_size : 0;
}

Table::Table(void* symbol) : slots(static_cast<void**>(symbol)), count(symbol_size(symbol) / sizeof(void*)) {}

void** Table::slot_of(const void* function) const {
    for (size_t slot = 0; function && slot < count; ++slot) {
        if (slots[slot] == function) return slots + slot;
    }
    return nullptr;
}

// It is left writable, since it may share its pages with data that always was.
bool Table::make_writable() const {
    uintptr_t start = reinterpret_cast<uintptr_t>(slots) & -uintptr_t(sysconf(_SC_PAGESIZE));
    size_t size = reinterpret_cast<uintptr_t>(slots + count) - start;
    return count && mprotect(reinterpret_cast<void*>(start), size, PROT_READ | PROT_WRITE) == 0;
}

bool Table::replace(const void* function, void* replacement) const {
    if (!slot_of(function) || !make_writable()) return false;
    while (void** slot = slot_of(function)) store(*slot, replacement);
    return true;
}
