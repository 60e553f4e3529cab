// Compiles a compute shader as wgpu would: compile_hlsl.exe dxc|fxc FILE...
// Prints each file's first line and the seconds that it took, and fails if any has an error.
// The compilers' DLLs lie beside this program. They come without a command line of their own.

#define COBJMACROS
#include <d3dcompiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

// What is needed of dxcapi.h, which MinGW lacks. An IDxcBlob is laid out as an ID3DBlob.
typedef struct { const void *text; SIZE_T size; UINT code_page; } DxcBuffer;
typedef struct {
    void *unknown[3];
    HRESULT (*GetStatus)(void *, HRESULT *);
    void *GetResult;
    HRESULT (*GetErrorBuffer)(void *, ID3DBlob **);
} *DxcResult;
typedef struct {
    void *unknown[3];
    HRESULT (*Compile)(void *, const DxcBuffer *, LPCWSTR *, UINT32, void *, REFIID, DxcResult **);
} *DxcCompiler;
static const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void *load(const char *library, const char *function) {
    void *address = GetProcAddress(LoadLibraryA(library), function);
    if (!address) {
        printf("Cannot load %s.\n", library);
        exit(2);
    }
    return address;
}

static HRESULT dxc(const char *text, size_t size, ID3DBlob **errors) {
    HRESULT (*create)(REFCLSID, REFIID, DxcCompiler **) = load("dxcompiler.dll", "DxcCreateInstance");
    // The first line of a shader that draws names its stage and its entry point.
    WCHAR profile[] = L"cs_6_0", entry[64] = L"main";
    if (!strncmp(text, "// vs ", 6) || !strncmp(text, "// ps ", 6)) {
        profile[0] = text[3];
        entry[mbstowcs(entry, text + 6, strcspn(text + 6, " "))] = 0;
    }
    LPCWSTR arguments[] = {L"-E", entry, L"-T", profile, L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    DxcCompiler *compiler;
    DxcResult *result;
    HRESULT status = create(&COMPILER_CLASS, &COMPILER, &compiler);
    if (FAILED(status)) return status;
    status = (*compiler)->Compile(compiler, &(DxcBuffer){text, size, CP_UTF8}, arguments, ARRAYSIZE(arguments), NULL, &RESULT, &result);
    if (FAILED(status)) return status;
    (*result)->GetStatus(result, &status);
    (*result)->GetErrorBuffer(result, errors);
    return status;
}

static HRESULT fxc(const char *text, size_t size, ID3DBlob **errors) {
    pD3DCompile compile = load("d3dcompiler_47.dll", "D3DCompile");
    ID3DBlob *code;
    return compile(text, size, "shader", NULL, NULL, "main", "cs_5_1", D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, errors);
}

// Of the processor, so that other work on the machine does not count.
static double seconds(void) {
    FILETIME unused, user;
    GetProcessTimes(GetCurrentProcess(), &unused, &unused, &unused, &user);
    return (user.dwHighDateTime * 4294967296.0 + user.dwLowDateTime) / 1e7;
}

int main(int count, char **arguments) {
    static char text[1 << 24];
    int failures = 0;
    for (int index = 2; index < count; index++) {
        FILE *file = fopen(arguments[index], "rb");
        if (!file) return perror(arguments[index]), 2;
        size_t size = fread(text, 1, sizeof text, file);
        fclose(file);

        ID3DBlob *errors = NULL;
        double start = seconds();
        BOOL failed = FAILED((strcmp(arguments[1], "dxc") ? fxc : dxc)(text, size, &errors));
        printf("%5.1f s %s %.*s\n", seconds() - start, failed ? "FAILED" : "ok", (int)strcspn(text, "\n"), text);
        if (failed && errors) {
            printf("%s: %.*s\n", arguments[index], (int)ID3D10Blob_GetBufferSize(errors), (char *)ID3D10Blob_GetBufferPointer(errors));
        }
        fflush(stdout);
        failures += failed;
    }
    return failures > 0;
}
