#!/usr/bin/env bash
# install.sh UV PYTHON FOLDER makes a venv with rclpy, and compiles the look-alike types into it.
set -euo pipefail
unset PYTHONDONTWRITEBYTECODE # The generators start dozens of Pythons.
uv=$1 python=$2 venv=$(realpath -m "$3") here=$(dirname "$(realpath "$0")")

"$uv" venv --quiet --clear --python "$python" "$venv"
"$uv" pip install --quiet --link-mode copy --python "$venv" \
    -r "$here/requirements.txt" -c "$here/constraints.txt"

# The wheels' CMake files name the include folders of the machine that built them.
includes=$("$venv/bin/python" -c 'import numpy, sysconfig
print(sysconfig.get_paths()["include"], numpy.get_include(), sep=";")')
sed -i "s#\"/opt/python/[^\"]*/numpy/[^\"]*\"#\"$includes\"#" "$venv"/share/*/cmake/*_pyExport.cmake

export AMENT_PREFIX_PATH=$venv PATH=$venv/bin:$PATH
for package in nav2_msgs control_msgs errand_msgs; do
    source=$venv/src/$package
    mkdir -p "$source"
    cp -r "$here/$package"/* "$here/CMakeLists.txt" "$source"
    sed "s/PACKAGE/$package/" "$here/package.xml" >"$source/package.xml"
    {
        cmake -S "$source" -B "$source/build" -DPACKAGE="$package" -DBUILD_TESTING=OFF \
            -DCMAKE_PREFIX_PATH="$venv" -DCMAKE_INSTALL_PREFIX="$venv" \
            -DPython3_EXECUTABLE="$venv/bin/python" &&
            cmake --build "$source/build" -j2 && cmake --install "$source/build"
    } >"$source/log" 2>&1 || { tail -40 "$source/log"; exit 1; }
done
touch "$venv/.installed"
