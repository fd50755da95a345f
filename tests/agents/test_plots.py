import base64
import io
import re

import numpy as np
import pandas as pd
from PIL import Image

from lib.agents import plots


def test_the_animation_is_a_gif_with_alt_text_and_north_at_the_top():
    paths = pd.DataFrame({"step": [0, 1], "x": [0, 0], "y": [0, 1]})
    tag = plots.animation(np.zeros((2, 2)), paths, 'An agent goes "north"').data
    assert 'alt="An agent goes &quot;north&quot;"' in tag
    gif = Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', tag)[1])))
    assert gif.n_frames == 2
    gif.seek(1)
    dark = np.asarray(gif.convert("L")) < 100
    half = len(dark) // 2
    assert dark.sum() == dark[:half, :half].sum() > 0
