cmake_minimum_required(VERSION 3.16)
project(user C)

find_package(Claims 0.2 REQUIRED)
add_executable(with-package ../user.c)
target_link_libraries(with-package Claims::claims)

find_package(PkgConfig REQUIRED)
foreach(package claims claims-static)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package}>=0.2)
  add_executable(with-${package} ../user.c)
  target_link_libraries(with-${package} PkgConfig::${package})
endforeach()
