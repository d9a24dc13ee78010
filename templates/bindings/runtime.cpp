// What every cudapack library exports for its bindings: memory, streams, graphs, launches and
// errors. PREFIX starts each name. It includes no header, so that it compiles in a moment.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define OWN(name) JOIN(PREFIX, name)
#define HIDDEN __attribute__((visibility("hidden")))

typedef unsigned long Size;
struct Dim3 { unsigned x, y, z; };
struct Config { Dim3 grid, block; Size shared; void* stream; };
struct Frame { Size kernel; Config config; };
// `layout` is the number of parameters, then the offset of each in a Frame.
struct Kernel { Size id; void (*stub)(); const unsigned* layout; };

// Enough of these for the compiler to catch them; their type information is the C++ library's.
namespace std {
class __attribute__((visibility("default"))) exception {
public:
    virtual ~exception() throw();
    virtual const char* what() const throw();
};
}
namespace __cxxabiv1 {
class __attribute__((visibility("default"))) __forced_unwind {
    virtual ~__forced_unwind() throw();
};
}
namespace __gnu_cxx {
// Weak and hidden, it is null unless this library has a C++ library of its own.
HIDDEN __attribute__((weak)) void __freeres();
}

extern "C" {

// From the generated file. The kernels are sorted by id.
HIDDEN extern const Kernel OWN(kernels)[];
HIDDEN extern const unsigned OWN(kernel_count);
HIDDEN extern const char OWN(file_name)[], OWN(architectures)[];

void* dlopen(const char*, int);
void* dlsym(void*, const char*);
int dlclose(void*);

int cudaGetLastError();
const char* cudaGetErrorName(int);
const char* cudaGetErrorString(int);
int cudaDriverGetVersion(int*);
int cudaRuntimeGetVersion(int*);
int cudaGetDeviceCount(int*);
int cudaGetDevice(int*);
int cudaSetDevice(int);
int cudaDeviceGetAttribute(int*, int, int);
int cudaDeviceSynchronize();
int cudaMalloc(void**, Size);
int cudaFree(void*);
int cudaHostAlloc(void**, Size, unsigned);
int cudaFreeHost(void*);
int cudaMemcpy(void*, const void*, Size, int);
int cudaMemcpyAsync(void*, const void*, Size, int, void*);
int cudaMemsetAsync(void*, int, Size, void*);
int cudaGetSymbolAddress(void**, const void*);
int cudaStreamCreate(void**);
int cudaStreamDestroy(void*);
int cudaStreamSynchronize(void*);
int cudaStreamWaitEvent(void*, void*, unsigned);
int cudaStreamBeginCapture(void*, int);
int cudaStreamEndCapture(void*, void**);
int cudaEventCreate(void**);
int cudaEventDestroy(void*);
int cudaEventRecord(void*, void*);
int cudaEventSynchronize(void*);
int cudaEventElapsedTime(float*, void*, void*);
int cudaGraphInstantiateWithFlags(void**, void*, unsigned long long);
int cudaGraphDestroy(void*);
int cudaGraphLaunch(void*, void*);
int cudaGraphExecDestroy(void*);
int cudaFuncGetAttributes(void*, const void*);
int cudaFuncSetAttribute(const void*, int, int);
int cudaLaunchKernel(const void*, Dim3, Dim3, void**, Size, void*);
void __real___cudaRegisterVar(void**, char*, char*, const char*, int, Size, int, int);
void __real___cudaRegisterFunction(void**, const char*, char*, const char*, int, void*, void*, void*, void*, int*);
}

namespace {

enum Error {
    INVALID_SYMBOL = 13,
    STUB_LIBRARY = 34,
    INSUFFICIENT_DRIVER = 35,
    CALL_REQUIRES_NEWER_DRIVER = 36,
    INVALID_DEVICE_FUNCTION = 98,
    NO_DEVICE = 100,
    NO_KERNEL_IMAGE = 209,
    UNSUPPORTED_PTX_VERSION = 222
};
enum {
    LAZY_BINDING = 1,
    COPY_BY_ADDRESS = 4,
    PORTABLE_AND_MAPPED = 3,
    CAPTURE_THIS_THREAD = 1,
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76,
    MAX_DYNAMIC_SHARED = 8,
    SHARED_WITHOUT_ASKING = 48 << 10
};

struct Variable { const char* name; const void* shadow; Variable* next; };

__thread char message[2048];
Variable* variables;
const void* any_kernel;

#define SAY(...) __builtin_snprintf(message, sizeof message, __VA_ARGS__)
#define ADD(...) __builtin_snprintf(message + __builtin_strlen(message), sizeof message - __builtin_strlen(message), __VA_ARGS__)

// The runtime's own call for this changes its name and layout between releases.
void name_of(int device, char* name, int capacity) {
    __builtin_snprintf(name, capacity, "GPU %d", device);
    if (void* driver = dlopen("libcuda.so.1", LAZY_BINDING)) {
        if (void* get = dlsym(driver, "cuDeviceGetName")) ((int (*)(char*, int, int))get)(name, capacity, device);
        dlclose(driver);
    }
}

int capability_of(int device, int* capability) {
    int major = 0, minor = 0, error = cudaDeviceGetAttribute(&major, CAPABILITY_MAJOR, device);
    cudaDeviceGetAttribute(&minor, CAPABILITY_MINOR, device);
    *capability = 10 * major + minor;
    return error;
}

// Adds the cause and the remedy to the message.
void explain(int error) {
    int driver = 0, toolkit = 0, device = 0, capability = 0;
    char name[256];
    switch (error) {
        case STUB_LIBRARY:
            ADD("libcuda.so.1 is the toolkit's stub and not a driver. Take its `stubs` folder out of LD_LIBRARY_PATH.");
            break;
        case INSUFFICIENT_DRIVER:
        case CALL_REQUIRES_NEWER_DRIVER:
        case UNSUPPORTED_PTX_VERSION:
            cudaDriverGetVersion(&driver);
            cudaRuntimeGetVersion(&toolkit);
            if (!driver) {
                ADD("No NVIDIA driver was found (libcuda.so.1). Install one; in a container, pass `--gpus all`.");
                break;
            }
            ADD("The NVIDIA driver is too old: it supports CUDA %d.%d, and %s was built with CUDA %d.%d. Update the driver.",
                driver / 1000, driver % 1000 / 10, OWN(file_name), toolkit / 1000, toolkit % 1000 / 10);
            // No toolkit before CUDA 12 can be installed, and some drivers' releases, as 12.7, never had one.
            if (driver >= 12000) ADD(" Or rebuild with `cuda = \"<=%d.%d\"`.", driver / 1000, driver % 1000 / 10);
            break;
        case NO_DEVICE:
            ADD("The NVIDIA driver sees no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES.");
            break;
        case NO_KERNEL_IMAGE:
            cudaGetDevice(&device);
            capability_of(device, &capability);
            name_of(device, name, sizeof name);
            ADD("%s has no code for the %s (compute capability %d.%d). Rebuild it with `arch = [%s\"%d\"]`.",
                OWN(file_name), name, capability / 10, capability % 10, OWN(architectures), capability);
            break;
        default:
            ADD("%s.", cudaGetErrorString(error));
    }
}

int checked(int error) {
    if (error) {
        SAY("%s: ", cudaGetErrorName(error));
        explain(error);
        // It has been reported, so the library's own code must not find it later.
        cudaGetLastError();
    }
    return error;
}

int usable() {
    int count = 0, error = cudaGetDeviceCount(&count);
    if (error || !any_kernel) return error;
    Size attributes[128];
    error = cudaFuncGetAttributes(attributes, any_kernel);
    return error == INVALID_DEVICE_FUNCTION ? NO_KERNEL_IMAGE : error;
}

const Kernel* find(Size id) {
    unsigned low = 0, high = OWN(kernel_count);
    while (low < high) {
        const Kernel* middle = &OWN(kernels)[(low + high) / 2];
        if (middle->id == id) return middle;
        if (middle->id < id) low = (low + high) / 2 + 1;
        else high = (low + high) / 2;
    }
    SAY("%s has no such kernel. The bindings are from another build of it.", OWN(file_name));
    return 0;
}

int start(const Kernel* kernel, const Config* config, void** arguments) {
    const void* stub = (const void*)kernel->stub;
    int error = config->shared > SHARED_WITHOUT_ASKING ? cudaFuncSetAttribute(stub, MAX_DYNAMIC_SHARED, (int)config->shared) : 0;
    return checked(error ? error : cudaLaunchKernel(stub, config->grid, config->block, arguments, config->shared, config->stream));
}

// Runs last, so that a program which loads and unloads the library loses no memory by it.
__attribute__((destructor(101))) void unload() {
    while (Variable* first = variables) {
        variables = first->next;
        __builtin_free(first);
    }
    if (__gnu_cxx::__freeres) __gnu_cxx::__freeres();
}

}

extern "C" {

// The linker sends nvcc's registrations through these two. Nothing else can reach a device
// variable's host shadow, which is local to its file.
HIDDEN void __wrap___cudaRegisterVar(void** module, char* shadow, char* address, const char* name, int external,
                                     Size size, int constant, int global) {
    if (Variable* variable = external ? 0 : (Variable*)__builtin_malloc(sizeof(Variable))) {
        variable->name = name;
        variable->shadow = shadow;
        variable->next = variables;
        variables = variable;
    }
    __real___cudaRegisterVar(module, shadow, address, name, external, size, constant, global);
}

HIDDEN void __wrap___cudaRegisterFunction(void** module, const char* stub, char* entry, const char* name, int limit,
                                          void* thread, void* block, void* block_size, void* grid_size, int* warp) {
    if (!any_kernel) any_kernel = stub;
    __real___cudaRegisterFunction(module, stub, entry, name, limit, thread, block, block_size, grid_size, warp);
}

// Called by a guard while it handles an exception.
HIDDEN int OWN(caught)() {
    try {
        throw;
    } catch (__cxxabiv1::__forced_unwind&) {
        throw;
    } catch (const std::exception& exception) {
        SAY("%s", exception.what());
    } catch (const char* text) {
        SAY("%s", text ? text : "");
    } catch (...) {
        SAY("a C++ exception that is not a std::exception");
    }
    // thrust names CUDA's error and leaves the reader to guess the cause.
    if (int error = __builtin_strstr(message, "cudaError") ? usable() : 0) {
        ADD("\n");
        explain(error);
    }
    return 1;
}

#pragma GCC visibility push(default)

const char* OWN(last_error)() { return message; }
int OWN(check)() { return checked(usable()); }

int OWN(device_count)(int* count) { return checked(cudaGetDeviceCount(count)); }
int OWN(get_device)(int* device) { return checked(cudaGetDevice(device)); }
int OWN(set_device)(int device) { return checked(cudaSetDevice(device)); }
int OWN(synchronize)() { return checked(cudaDeviceSynchronize()); }

int OWN(describe_device)(int device, char* name, int capacity, int* capability) {
    int error = checked(capability_of(device, capability));
    if (!error && capacity > 0) name_of(device, name, capacity);
    return error;
}

int OWN(alloc)(void** address, Size bytes) { return checked(cudaMalloc(address, bytes)); }
int OWN(free)(void* address) { return checked(cudaFree(address)); }
int OWN(alloc_pinned)(void** address, Size bytes) { return checked(cudaHostAlloc(address, bytes, PORTABLE_AND_MAPPED)); }
int OWN(free_pinned)(void* address) { return checked(cudaFreeHost(address)); }
int OWN(clear)(void* address, Size bytes, void* stream) { return checked(cudaMemsetAsync(address, 0, bytes, stream)); }
int OWN(copy)(void* to, const void* from, Size bytes) { return checked(cudaMemcpy(to, from, bytes, COPY_BY_ADDRESS)); }

int OWN(copy_async)(void* to, const void* from, Size bytes, void* stream) {
    return checked(cudaMemcpyAsync(to, from, bytes, COPY_BY_ADDRESS, stream));
}

int OWN(variable)(const char* name, void** address) {
    const Variable* variable = variables;
    while (variable && __builtin_strcmp(variable->name, name)) variable = variable->next;
    if (variable) return checked(cudaGetSymbolAddress(address, variable->shadow));
    SAY("%s has no device variable called %s.", OWN(file_name), name);
    return INVALID_SYMBOL;
}

int OWN(stream_create)(void** stream) { return checked(cudaStreamCreate(stream)); }
int OWN(stream_destroy)(void* stream) { return checked(cudaStreamDestroy(stream)); }
int OWN(stream_synchronize)(void* stream) { return checked(cudaStreamSynchronize(stream)); }
int OWN(stream_wait)(void* stream, void* event) { return checked(cudaStreamWaitEvent(stream, event, 0)); }

int OWN(event_create)(void** event) { return checked(cudaEventCreate(event)); }
int OWN(event_destroy)(void* event) { return checked(cudaEventDestroy(event)); }
int OWN(event_record)(void* event, void* stream) { return checked(cudaEventRecord(event, stream)); }
int OWN(event_synchronize)(void* event) { return checked(cudaEventSynchronize(event)); }
int OWN(event_elapsed)(float* ms, void* start, void* end) { return checked(cudaEventElapsedTime(ms, start, end)); }

int OWN(graph_begin)(void* stream) { return checked(cudaStreamBeginCapture(stream, CAPTURE_THIS_THREAD)); }
int OWN(graph_launch)(void* graph, void* stream) { return checked(cudaGraphLaunch(graph, stream)); }
int OWN(graph_destroy)(void* graph) { return checked(cudaGraphExecDestroy(graph)); }

int OWN(graph_end)(void* stream, void** graph) {
    void* recorded = 0;
    int error = cudaStreamEndCapture(stream, &recorded);
    if (!error) error = cudaGraphInstantiateWithFlags(graph, recorded, 0);
    if (recorded) cudaGraphDestroy(recorded);
    return checked(error);
}

int OWN(launch)(Size id, const Config* config, void** arguments) {
    const Kernel* kernel = find(id);
    return kernel ? start(kernel, config, arguments) : (int)INVALID_DEVICE_FUNCTION;
}

// For languages that cannot take an argument's address: the arguments follow the frame's head.
int OWN(launch_frame)(Frame* frame) {
    const Kernel* kernel = find(frame->kernel);
    if (!kernel) return INVALID_DEVICE_FUNCTION;
    unsigned count = kernel->layout[0];
    void** arguments = (void**)__builtin_alloca((count + 1) * sizeof(void*));
    for (unsigned i = 0; i < count; i++) arguments[i] = (char*)frame + kernel->layout[i + 1];
    return start(kernel, &frame->config, arguments);
}

#pragma GCC visibility pop
}
