# Someone's project, which finds an installation. The tests put the examples beside it.
cmake_minimum_required(VERSION 4.4)
project(consumer C CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(capture 1.0 REQUIRED COMPONENTS hooks OPTIONAL_COMPONENTS trace)

foreach(kind "" _static)
  foreach(source hello.c objects.cpp timers.c)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name}${kind} ${source})
    target_link_libraries(${name}${kind} PRIVATE capture::capture${kind})
  endforeach()

  add_executable(functions${kind} functions.c)
  target_link_libraries(functions${kind} PRIVATE capture::hooks${kind})
  # The hardest case for the hooks: nothing refers to them until the link is under way.
  set_target_properties(functions${kind} PROPERTIES INTERPROCEDURAL_OPTIMIZATION true)
  target_link_options(functions${kind} PRIVATE -Wl,--as-needed)

  if(capture_trace_FOUND)
    add_executable(from-inside${kind} from-inside.c)
    target_link_libraries(from-inside${kind} PRIVATE capture::capture${kind} capture::trace${kind})
  endif()
endforeach()
