"""Synthetic data: labels alone, draft images against a plain Cycles loop, and memory against length."""

import shutil

import bpy

from lamp_mocap.addon.synth.rendering import render_frames
from lamp_mocap.addon.synth.staging import open_scene, staged_placement
from lamp_mocap.addon.takes.cameras import build_cameras, look_through
from lamp_mocap.addon.takes.lookup import CAMERA, members
from lamp_mocap.core.formats.result import read_result
from lamp_mocap.core.progress import silent
from lamp_mocap.core.synthesis.dataset import make_dataset
from lamp_mocap.core.synthesis.layout import Dataset
from lamp_mocap.core.synthesis.recipe import Recipe

CYCLES_FRAMES = 4


def run(bench):
    settings = bench.new_scene().lamp_mocap_synth
    labels(bench, settings)
    settings.rig = "aria-gen2"
    bench.time("Show coverage", "operator", "4 cameras", bpy.ops.lamp_mocap.show_coverage)
    for seconds in (0.4, 4):
        folder, images = bench.folder / f"draft-{seconds}", round(seconds * 30) * 4
        size = f"{images} fisheye images of 512 px, one worker"
        bench.command("Synthesise drafts", size, "synth", "-o", folder, "--seconds", seconds, "--workers", 1)
    against_cycles(bench, Dataset.open(bench.folder / "draft-0.4"))


def labels(bench, settings):
    folder, feature = bench.folder / "labels", "Synthesise labels"
    settings.quality, settings.output = "none", str(folder)
    for seconds in (30, 300):
        size, settings.seconds = f"{seconds} s, 3 people, 4 cameras", seconds
        recipe = Recipe(seconds=seconds, quality="none")
        took = bench.time(feature, "Python", size, lambda recipe=recipe: make_dataset(recipe, folder), 1)
        bench.note(f"{seconds / took:.0f}x real time")
        took = bench.command(feature, size, "synth", "-o", folder, "--no-images", "--seconds", seconds)
        bench.note(f"{seconds / took:.0f}x real time")
        took = bench.time(feature, "operator", size, bpy.ops.lamp_mocap.synthesize, 1)
        bench.note(f"{seconds / took:.0f}x real time")


def against_cycles(bench, dataset):
    """The same scene and cameras, on one core each. Ours also writes depth, masks and labels."""
    images = dataset.frames * len(dataset.cameras)
    ours = bench.time(
        "Render drafts",
        "Python",
        f"{images} fisheye images of 512 px",
        lambda: render_frames(dataset, range(dataset.frames), silent),
        repeats=2,
        setup=lambda: shutil.rmtree(dataset.folder / "labels"),
    )
    scene, rig = open_scene(dataset.scene), bpy.data.collections.new("Rig")
    scene.collection.children.link(rig)
    build_cameras(rig, [view.camera for view in read_result(dataset.plan).views], staged_placement(scene))
    render, cycles = scene.render, scene.cycles
    render.engine, cycles.samples, cycles.max_bounces, cycles.use_denoising = "CYCLES", 1, 2, False
    render.threads_mode, render.threads, render.image_settings.file_format = "FIXED", 1, "JPEG"
    render.filepath = str(bench.folder / "cycles.jpg")

    def loop():
        for frame in range(CYCLES_FRAMES):
            scene.frame_set(1 + frame)
            for camera in members(rig, CAMERA).values():
                look_through(scene, camera)
                bpy.ops.render.render(write_still=True)

    count = CYCLES_FRAMES * len(dataset.cameras)
    theirs = bench.time("Plain Cycles loop, 1 sample", "Python", f"{count} of the same images", loop, 1)
    bench.note(f"a draft image is {theirs / count / (ours / images):.1f}x faster")
