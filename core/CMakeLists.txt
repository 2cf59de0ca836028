ranksweep_add_library(core
  SOURCES algorithms.cpp axes.cpp collective.cpp data_type.cpp files.cpp hash.cpp json.cpp
          json_parser.cpp min_bandwidths.cpp pairing.cpp process.cpp results.cpp results_file.cpp
          secret_text.cpp secrets.cpp setting.cpp spool.cpp statistics.cpp summary.cpp text.cpp
          variant_id.cpp
  LIBRARIES ${RANKSWEEP_FMT} Threads::Threads ${CMAKE_DL_LIBS}
            $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_include_directories(ranksweep_core SYSTEM PRIVATE ${Boost_INCLUDE_DIRS} ${xxhash_INCLUDE_DIRS})
