import itertools
import json
import math
from collections import Counter

import cv2
import numpy as np
import pytest
import pywt
from scipy import ndimage
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import edge
from benchmarks.light_changes import LIGHT_CHANGES
from calibration.labels.folder import LabelledFolder
from edge.vision.lda import codebook, documents, gibbs
from edge.vision.lda.features import close_features, distant_features, filter_bank, homomorphic, packet_bands
from edge.vision.lda.light import Light, corrected, measure_light
from edge.vision.lda.quickshift import quick_shift
from edge.vision.lda.shot import closeness, colour_rule, distance_score
from tests.support.needs import real_photos
from tests.support.pictures import iou

GREY = np.random.default_rng(0).uniform(20, 230, (64, 96)).astype(np.float32)


@pytest.fixture(scope="module")
def lda():
    return edge.load("sai-lda")


@pytest.fixture(scope="module")
def close_shot(rendered):
    frame, labels = (picture[60:210, 100:300].copy() for picture in rendered[0])
    for picture, colour in ((frame, (40, 60, 215)), (labels, 1)):
        cv2.circle(picture, (90, 70), 45, colour, -1)
    return frame, labels


def test_the_papers_mean_compositions_get_its_scores():
    assert (distance_score(8.54, 41.69, 44.17), distance_score(23.04, 66.38, 13.75)) == pytest.approx((0.3882, 0.6117))


def test_a_frame_without_fruit_has_a_finite_distance_score():
    assert math.isfinite(distance_score(0, 0, 100))


def test_a_close_shot_is_told_from_a_distant_one(rendered, close_shot):
    assert closeness(rendered[0][0]) < 0.5 < closeness(close_shot[0])


def test_packet_bands_are_pywavelets_own_without_hh():
    levels = packet_bands(GREY)
    assert [len(bands) for bands in levels] == [3, 9, 27]
    tree = pywt.WaveletPacket2D(GREY, "sym3", "symmetric")
    for place, name in enumerate("ahv"):
        np.testing.assert_allclose(levels[0][place], tree[name].data[1:-1, 1:-1] / 2, atol=1e-3)
        deeper = pywt.dwt2(levels[1][place], "sym3", "symmetric")[1][1]
        np.testing.assert_allclose(levels[2][18 + place], deeper[1:-1, 1:-1] / 2, atol=1e-3)


def test_wavelet_texture_is_local():
    frame = np.full((64, 96, 3), 120, np.uint8)
    frame[:, 48:] = GREY[:, 48:, None]
    features = distant_features(frame)
    assert len(features) == 8 and (features[:3, 32, 85] > features[:3, 32, 4] + 0.3).all()


def test_the_homomorphic_filter_is_the_papers_in_the_frequency_domain():
    light = cv2.resize(GREY, (300, 200))
    u, v = np.meshgrid(np.fft.fftfreq(300) * 300, np.fft.fftfreq(200) * 200)
    gain = (2 - 0.5) * (1 - np.exp(-1.5 * (u * u + v * v) / 100**2)) + 0.5
    reference = np.fft.ifft2(np.fft.fft2(np.log1p(light)) * gain).real + 0.5 * np.log1p(light).mean()
    np.testing.assert_allclose(np.log(homomorphic(light))[8:-8, 8:-8], reference[8:-8, 8:-8], atol=0.07)


def test_the_filter_bank_matches_scipy():
    lab = [ndimage.gaussian_filter(np.roll(GREY, shift), 1.5) for shift in (0, 7, 20)]
    reference = [ndimage.gaussian_filter(plane, sigma, mode="mirror") for plane in lab for sigma in (1, 2, 4)]
    reference += [
        sigma**2 * ndimage.gaussian_laplace(lab[0], sigma, mode="mirror", truncate=8) for sigma in (1, 2, 4, 8)
    ]
    reference += [
        sigma * ndimage.gaussian_filter(lab[0], sigma, order, mode="mirror")
        for sigma in (2, 4)
        for order in ((0, 1), (1, 0))
    ]
    assert close_features(np.zeros((8, 8, 3), np.uint8)).shape == (17, 8, 8)
    for ours, theirs in zip(filter_bank(lab), reference, strict=True):
        assert np.abs(ours - theirs).mean() < 0.08 * theirs.std()


def test_the_codebook_is_k_means():
    samples = np.random.default_rng(0).normal(size=(5, 1300)).astype(np.float32)
    centres = start = codebook.first_centres(samples, np.arange(1300) % 3)
    np.testing.assert_array_equal(codebook.nearest(samples, start)[0], cdist(samples.T, start).argmin(axis=1))
    for _ in range(3):
        centres = codebook.improved(centres, samples)[0]
    np.testing.assert_allclose(
        centres, KMeans(len(start), init=start, max_iter=3, tol=0).fit(samples.T).cluster_centers_, atol=1e-4
    )


def test_overlapping_documents_are_50_pixels_wide_and_25_apart():
    layers = documents.overlapping_grid((200, 300), 25)
    corners = {tuple(np.argwhere(layers == number)[[0, -1], 1:].ravel()) for number in layers[:, 110, 110]}
    assert corners == {(y, x, y + 49, x + 49) for y in (75, 100) for x in (75, 100)}


def test_the_sampler_recovers_planted_topics():
    random = np.random.default_rng(0)
    planted = random.dirichlet(np.full(40, 0.1), 4)
    homes = np.repeat(np.arange(100, dtype=np.int32), 200)
    truth = np.concatenate([random.choice(4, 200, p=mix) for mix in random.dirichlet(np.full(4, 0.3), 100)])
    words = np.int32([random.choice(40, p=planted[topic]) for topic in truth])
    topics = random.integers(0, 4, len(words), np.uint8)
    counts = gibbs.sample(words, homes, topics, np.full((100, 4), 0.3), np.full((40, 4), 0.1), 200)
    assert cdist(planted, (counts.by_word / counts.by_word.sum(axis=0)).T, "cityblock").min(axis=1).max() < 0.1
    np.testing.assert_allclose(counts.by_word.sum(axis=0), np.bincount(topics) + 4, atol=0.1)


def test_the_sampler_draws_from_the_exact_posterior():
    words, homes = np.int32([0, 0, 1]), np.int32([0, 1, 1])
    alpha, beta = np.array([[0.5, 1, 0.2], [0.3, 0.3, 2]]), np.array([[0.4, 1, 0.1], [1, 0.2, 0.6]])
    exact = {}
    for topics in itertools.product(range(3), repeat=3):
        a, b, exact[topics] = alpha.copy(), beta.copy(), 1.0
        for word, home, topic in zip(words, homes, topics, strict=True):
            exact[topics] *= a[home, topic] / a[home].sum() * b[word, topic] / b[:, topic].sum()
            a[home, topic] += 1
            b[word, topic] += 1
    drawn, topics = Counter(), np.zeros(3, np.uint8)
    for seed in np.random.default_rng(0).integers(1 << 62, size=20_000):
        gibbs.sample(words, homes, topics, alpha, beta, 3, seed)
        drawn[tuple(topics)] += 1 / 20_000
    assert sum(abs(drawn[topics] - chance / sum(exact.values())) for topics, chance in exact.items()) < 0.04


def test_quick_shift_recovers_planted_clusters_of_any_shape():
    truth = np.zeros((50, 75), np.uint8)
    cv2.circle(truth, (22, 25), 17, 1, 9)
    truth[5:45, 52:68] = 2
    frame = np.array([(40, 140, 50), (40, 40, 220), (220, 200, 190)])[truth] + np.random.default_rng(0).normal(
        0, 3, (50, 75, 3)
    )
    clusters = quick_shift(frame.astype(np.uint8))
    for shape in (1, 2):
        assert iou(truth == shape, clusters == np.bincount(clusters[truth == shape]).argmax()) > 0.98
    assert clusters.max() < 6


@pytest.fixture(params=["distant", "close"])
def shot(request, rendered, close_shot):
    return close_shot if request.param == "close" else rendered[0]


@pytest.mark.parametrize("change", LIGHT_CHANGES)
@pytest.mark.parametrize(("class_id", "least_iou"), [(1, 0.55), (2, 0.75)], ids=["fruit", "foliage"])
def test_it_finds_each_class_in_any_light(lda, shot, change, class_id, least_iou):
    frame, truth = shot
    labels = lda.segment(LIGHT_CHANGES[change](frame)).labels
    assert iou(labels == class_id, truth == class_id) > least_iou


def test_a_photo_always_gives_the_same_mask(lda, shot):
    np.testing.assert_array_equal(edge.load("sai-lda").segment(shot[0]).labels, lda.segment(shot[0]).labels)


@pytest.mark.parametrize("gains", [(0.5, 0.5, 0.5), (0.85, 1, 1.15), (1.12, 1, 0.88)], ids=["dark", "warm", "cool"])
def test_the_measured_light_undoes_most_of_a_change(gains):
    shade = np.random.default_rng(0).uniform(0.6, 1.4, (50, 75, 1))
    greys_and_leaves = np.where(np.arange(75)[:, None] < 30, (120, 120, 120), (65, 125, 105)) * shade
    before = measure_light(np.uint8(greys_and_leaves))
    after = measure_light(np.uint8(greys_and_leaves * gains))
    np.testing.assert_allclose(after.gains * gains, before.gains, rtol=0.07)


def test_what_is_clipped_to_white_stays_neutral():
    white = np.full((1, 1, 3), 255, np.uint8)
    assert np.ptp(corrected(white, Light(np.array([0.6, 0.7, 0.9]), 2.0))) <= 1


@pytest.mark.parametrize("colour", [(60, 90, 125), (120, 120, 120), (230, 170, 120)], ids=["soil", "gravel", "sky"])
def test_a_frame_with_nothing_green_yields_no_foliage(lda, colour):
    shade = cv2.resize(np.random.default_rng(0).normal(1, 0.2, (70, 100)), (300, 200))
    frame = np.clip(shade[..., None] * colour, 0, 255).astype(np.uint8)
    assert lda.segment(frame).coverage[2] < 0.01


@pytest.mark.parametrize("ends", [((60, 30), (60, 270)), ((20, 60), (180, 240))], ids=["upright", "leaning"])
def test_a_red_pole_is_no_fruit(lda, scene, view, ends):
    frame = cv2.line(scene.picture(view, 0.2), *ends, (40, 50, 210), 14)
    assert lda.segment(frame).coverage[1] < 0.001  # the pole covers 0.03


def test_it_finds_foliage_in_nine_of_ten_washed_out_photos(lda):
    photos = LabelledFolder(real_photos("apples-dull") / "test")
    assert np.percentile([lda.segment(photo.frame).coverage[2] for photo in photos], 10) > 0.35


@pytest.mark.slow
@pytest.mark.parametrize("change", LIGHT_CHANGES)
def test_it_beats_the_colour_rule_on_ripe_tomatoes_in_any_light(lda, change):
    photos = list(LabelledFolder(real_photos("tomato-ripe") / "test"))
    frames = [LIGHT_CHANGES[change](photo.frame) for photo in photos]
    truth = np.concatenate([photo.mask.ravel() == 1 for photo in photos])
    ours = np.concatenate([lda.segment(frame).labels.ravel() == 1 for frame in frames])
    rule = np.concatenate([colour_rule(frame)[0].ravel() for frame in frames])
    assert iou(ours, truth) > iou(rule, truth) + 0.05


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (30, 30, 220), (40, 140, 240), (60, 200, 170)])
@pytest.mark.parametrize("noise", [0, 4])
def test_a_flat_frame_yields_no_fruit(lda, colour, noise):
    frame = np.clip(colour + np.random.default_rng(0).normal(0, noise, (200, 300, 3)), 0, 255).astype(np.uint8)
    assert lda.segment(frame).coverage[1] == lda.stream().segment(frame).coverage[1] == 0


def test_a_row_without_fruit_yields_none(lda, scene, view):
    assert lda.segment(scene.picture(view, 0.2)).fruit == ()


@pytest.mark.parametrize("name", ["sai-lda", "sa-lda", "lda"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (333, 217)])
def test_any_size_works(name, shape, rendered):
    model, frame = edge.load(name), cv2.resize(rendered[0][0], shape[::-1])
    assert model.segment(frame).labels.shape == model.stream().segment(frame).labels.shape == shape


def test_a_stream_is_steadier_than_photos(lda, rendered):
    random, stream = np.random.default_rng(0), lda.stream()
    frames = [np.clip(rendered[0][0] + random.normal(0, 5, (300, 400, 3)), 0, 255).astype(np.uint8) for _ in range(10)]
    flicker = [np.mean(np.diff([one.segment(f).labels for f in frames][3:], axis=0) != 0) for one in (stream, lda)]
    assert flicker[0] < 0.6 * flicker[1]


def test_a_stream_follows_a_cut_at_once(lda, rendered, close_shot):
    stream = lda.stream()
    for _ in range(5):
        stream.segment(rendered[0][0])
    for frame, truth in (close_shot, (rendered[3][0] // 2, rendered[3][1]), rendered[1]):
        labels = stream.segment(frame).labels
        assert iou(labels == 2, truth == 2) > 0.7 and iou(labels == 1, truth == 1) > 0.35


@pytest.mark.slow
def test_it_finds_fruit_in_run(orchard, rig_file, labelled):
    done = orchard("run", rig_file, "--source", labelled / "images", "--model", "sai-lda", "--json")
    assert json.loads(done.stdout)["fruit_sightings"] > 5


@pytest.mark.slow
def test_it_finds_canopy_in_the_demo(orchard, tmp_path):
    done = orchard(
        "demo", "--mode", "canopy", "--model", "sai-lda", "--speed", 3, "--length", 6, "--out", tmp_path, "--json"
    )
    assert json.loads(done.stdout)["target_sprayed"] > 0.98 and json.loads(done.stdout)["gaps_spared"] > 0.9


@pytest.mark.slow
def test_it_teaches_a_model_which_says_so(orchard, labelled, rendered, tmp_path):
    done = orchard("calibrate", "fit", labelled / "images", "--teacher", "sai-lda", "--out", tmp_path / "m.onnx")
    assert done.exit_code == 0
    model = edge.load(tmp_path / "m.onnx")
    assert model.description.provenance["labels"] == "model-labelled by sai-lda"
    assert iou(model.segment(rendered[0][0]).labels == 2, rendered[0][1] == 2) > 0.75
