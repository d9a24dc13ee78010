/* What new GCCs ask of the shared libstdc++ for ordinary code, in terms of what every libstdc++
   has. Without these, a `noexcept` or an #include <iostream> would rule out most machines. */
#define OURS __attribute__((weak, visibility("hidden")))

void* __cxa_begin_catch(void* exception);
_Noreturn void terminate(void) __asm__("_ZSt9terminatev");
_Noreturn void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv");
void delete_object(void* object) __asm__("_ZdlPv");
void delete_array(void* array) __asm__("_ZdaPv");
void start_streams(void* init) __asm__("_ZNSt8ios_base4InitC1Ev");

/* GCC 14, for an exception that leaves a `noexcept` function. */
OURS void __cxa_call_terminate(void* exception) {
  if (exception) __cxa_begin_catch(exception);
  terminate();
}

/* GCC 13 leaves starting std::cout to the library, and refers to this to be sure that it does. */
OURS void _ZSt21ios_base_library_initv(void) {}
__attribute__((constructor(101))) static void start(void) {
  static char init;
  start_streams(&init);
}

/* GCC 11, in std::allocator. Before that, it threw the base class. */
OURS void _ZSt28__throw_bad_array_new_lengthv(void) { throw_bad_alloc(); }

/* GCC 5: `delete` with a size. */
OURS void _ZdlPvm(void* object, unsigned long size) { delete_object(object); }
OURS void _ZdaPvm(void* array, unsigned long size) { delete_array(array); }
