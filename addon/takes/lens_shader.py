"""Any lens as a custom camera of Cycles (Blender 4.5 and later), for those that its own lenses cannot follow.

The shader knows no lens model: it holds a series, fitted here, from a pixel to its ray's angle from the axis.
The viewport and EEVEE show such a camera as the same lens without distortion.
"""

import hashlib
import importlib
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from numpy.polynomial.chebyshev import chebvander2d

from ...core.arrays import norm, unit
from ...core.geometry.lens import Lens
from .lenses import TOLERANCE_PX, sample_rays, set_lens, set_perspective

DEGREES = (6, 10, 14, 18)  # tried in turn
_SOURCE = """// A calibrated lens, written by LAMP Mocap: a Chebyshev series from a pixel to its ray.
shader camera(output point position = 0.0, output vector direction = 0.0, output color throughput = 1.0)
{{
  // Cycles adds the camera's shift, which is there for the viewport.
  point raster = camera_shader_raster_position() - vector({shift_x:.7f}, {shift_y:.7f}, 0.0);
  vector pixel = vector(raster.x * {width}.0 - 0.5, (1.0 - raster.y) * {height}.0 - 0.5, 0.0);
  if (hypot((pixel.x - ({cx:.4f})) / {fx:.4f}, (pixel.y - ({cy:.4f})) / {fy:.4f}) > {reach:.6f})
    throughput = 0.0;
  float across[{count}] = {{{across}}};
  float down[{count}] = {{{down}}};
  float tx[{order}], ty[{order}];
  tx[0] = 1.0; tx[1] = 2.0 * raster.x - 1.0;
  ty[0] = 1.0; ty[1] = 1.0 - 2.0 * raster.y;
  for (int i = 2; i < {order}; i++) {{
    tx[i] = 2.0 * tx[1] * tx[i - 1] - tx[i - 2];
    ty[i] = 2.0 * ty[1] * ty[i - 1] - ty[i - 2];
  }}
  float x = 0.0, y = 0.0;
  int k = 0;
  for (int i = 0; i < {order}; i++)
    for (int j = 0; i + j < {order}; j++) {{
      x += across[k] * tx[i] * ty[j];
      y += down[k] * tx[i] * ty[j];
      k++;
    }}
  float angle = max(hypot(x, y), 1e-9);
  direction = vector(x * sin(angle) / angle, -y * sin(angle) / angle, cos(angle));
}}
"""


def can_shade_lenses() -> bool:
    assert bpy.context.preferences
    has_cycles = "cycles" in bpy.context.preferences.addons
    return bpy.app.version >= (4, 5) and has_cycles and bpy.app.build_options.cycles_osl  # type: ignore[attr-defined]


def set_shader_lens(camera: Any, lens: Lens) -> float:
    """Returns the worst error in pixels."""
    pixels, rays = sample_rays(lens)
    across, down = (2 * (pixels + 0.5) / lens.size - 1).T
    goal = unit(rays[:, :2]) * np.arctan2(norm(rays[:, :2]), rays[:, 2])[:, None]
    for degree in DEGREES:
        kept = np.add.outer(*[np.arange(degree + 1)] * 2).ravel() <= degree
        terms = chebvander2d(across, down, [degree, degree])[:, kept]
        # The ridge keeps the coefficients small enough for the shader's 32-bit floats.
        series = np.linalg.solve(terms.T @ terms + 1e-7 * np.eye(kept.sum()), terms.T @ goal)
        angles = norm(fitted := terms @ series)[:, None]
        landed = lens.project(np.hstack([unit(fitted) * np.sin(angles), np.cos(angles)]))
        if (error := float(np.nanmax(norm(landed - pixels), initial=0))) < TOLERANCE_PX / 5:
            break
    (width, height), (fx, fy), (cx, cy) = lens.size, lens.focal, lens.center
    xs, ys = (", ".join(f"{value:.8f}" for value in column) for column in series.T)
    reach = 1.01 * norm((pixels - lens.center) / lens.focal).max(initial=0)
    set_perspective(camera, lens)
    source = _SOURCE.format(
        **{"shift_x": camera.shift_x, "shift_y": camera.shift_y},
        **{"width": width, "height": height, "fx": fx, "fy": fy, "cx": cx, "cy": cy, "reach": reach},
        **{"order": degree + 1, "count": len(series), "across": xs, "down": ys},
    )
    if not (bytecode := _compiled(source)):
        return set_lens(camera, lens)
    text = bpy.data.texts.new(f"{camera.name}.osl")
    text.from_string(source)
    text.use_fake_user = False
    camera.type, camera.custom_mode, camera.custom_shader = "CUSTOM", "INTERNAL", text
    camera.custom_bytecode, camera.custom_bytecode_hash = (
        bytecode,
        hashlib.sha1(bytecode.encode()).hexdigest(),
    )
    return error


def _compiled(source: str) -> str:
    """Empty if it fails. Blender compiles a camera by itself only while Cycles is the scene's engine."""
    with tempfile.TemporaryDirectory() as folder:
        osl, oso = Path(folder, "lens.osl"), Path(folder, "lens.oso")
        osl.write_text(source)
        return oso.read_text() if importlib.import_module("_cycles").osl_compile(str(osl), str(oso)) else ""
