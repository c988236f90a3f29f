cmake_minimum_required(VERSION 3.13)
project(consumer C)
find_package(crossgrad 0.1 REQUIRED)

add_executable(with_shared main.c)
target_link_libraries(with_shared crossgrad::crossgrad m)
add_executable(with_static main.c)
target_link_libraries(with_static crossgrad::static)
