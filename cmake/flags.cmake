set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
endif()

# Assertions stay on in every build.
add_compile_definitions(_GNU_SOURCE PROFGATE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
option(PROFGATE_WERROR "Stop at a warning. A newer compiler than ours may know more of them" ON)
if(PROFGATE_WERROR)
  add_compile_options(-Werror)
endif()

if(PROFGATE_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(PROFGATE_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
elseif(PROFGATE_SANITIZE)
  message(FATAL_ERROR "PROFGATE_SANITIZE is '${PROFGATE_SANITIZE}'; use address or thread")
endif()

if(sanitizers)
  add_compile_options(-O1 -g1 -fno-omit-frame-pointer ${sanitizers})
  add_link_options(${sanitizers})
else()
  add_compile_options(-O2 -g1 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection)
endif()

if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  add_compile_options(-O0 -g)
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIE)
add_link_options(-pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed)
