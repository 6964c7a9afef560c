// A libOpenCL.so in front of the real one, which makes PoCL's CPU device acceptable to Arm NN and the Compute Library.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&function))dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #function))

// Arm NN asks for a GPU, and nothing else.
cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id* found, cl_uint* count) {
    return REAL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, room, found, count);
}

// The Compute Library needs work groups of unequal size, and PoCL has none. So the extension is claimed, its compiler
// option is blanked, and PoCL is left to choose a size that divides the work.
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info question, size_t room, void* answer, size_t* size) {
    static const char claimed[] = " cl_arm_non_uniform_work_group_size";
    cl_int status = REAL(clGetDeviceInfo)(device, question, room, answer, size);
    if (status == CL_SUCCESS && question == CL_DEVICE_EXTENSIONS) {
        if (size) *size += sizeof claimed - 1;
        if (answer && strlen(answer) + sizeof claimed <= room) strcat(answer, claimed);
    }
    return status;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* context) {
    static const char unknown[] = "-cl-arm-non-uniform-work-group-size";
    char* known = strdup(options ? options : "");
    char* found = strstr(known, unknown);
    if (found) memset(found, ' ', sizeof unknown - 1);
    cl_int status = REAL(clBuildProgram)(program, count, devices, known, notify, context);
    free(known);
    return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t* offset,
                              const size_t* work, const size_t* group, cl_uint waits, const cl_event* waited_for,
                              cl_event* event) {
    static __typeof__(&clEnqueueNDRangeKernel) real;
    if (!real) real = REAL(clEnqueueNDRangeKernel);
    return real(queue, kernel, dimensions, offset, work, NULL, waits, waited_for, event);
}

// PoCL renames OpenCL's functions with macros. The Compute Library's kernels redefine some of those macros, which is
// undone here, and paste others into longer names, which are given back their meaning.
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts, const size_t* sizes,
                                     cl_int* status) {
    char* source = sizes && sizes[0] ? strndup(texts[0], sizes[0]) : strdup(texts[0]);  // there is always just one
    for (char* found = source; (found = strstr(found, "#define convert_uchar"));) found[strlen("#define ")] = '_';
    const char* parts[] = {"#define _cl_abs_op abs_op\n#define _cl_sqrt_op sqrt_op\n#define _cl_tanh_op tanh_op\n", source};
    cl_program program = REAL(clCreateProgramWithSource)(context, 2, parts, NULL, status);
    free(source);
    return program;
}
