find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET libdeflate libisal zlib libzstd liblz4 libzip)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
# libcurl 7.87 brought CURLOPT_CA_CACHE_TIMEOUT and CURLOPT_QUICK_EXIT.
pkg_check_modules(NETWORK REQUIRED IMPORTED_TARGET libevent libevent_openssl libevent_pthreads openssl libnghttp2 libcurl>=7.87.0)
pkg_check_modules(KAFKA REQUIRED IMPORTED_TARGET rdkafka)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED) # The C++ and Rust demanglers.

# Debian 12 ships llhttp as sources only.
find_library(LLHTTP_LIBRARY llhttp)
find_path(LLHTTP_INCLUDE llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
if(LLHTTP_LIBRARY)
  add_library(llhttp INTERFACE)
  target_link_libraries(llhttp INTERFACE ${LLHTTP_LIBRARY})
  target_include_directories(llhttp SYSTEM INTERFACE ${LLHTTP_INCLUDE})
else()
  find_path(LLHTTP_SOURCES llhttp.c PATHS /usr/share/llhttp REQUIRED)
  add_library(llhttp STATIC ${LLHTTP_SOURCES}/api.c ${LLHTTP_SOURCES}/http.c ${LLHTTP_SOURCES}/llhttp.c)
  target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_INCLUDE})
  target_compile_options(llhttp PRIVATE -w)
endif()
