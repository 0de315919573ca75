"""Sentences for calibration, warm-up and the start-up check."""

SENTENCES = (
    "I started reading a book.",
    "She finished her coffee and left without a word.",
    '"We began the climb at dawn," said the guide, "and nobody complained."',
    "The committee continues to review applications from 14 countries (mostly in Asia).",
    "when the rain stopped , they started painting the fence .",
    "Before you begin the installation, back up your files!",
    "Mr. Okafor, who had never owned a dog, began to teach the puppy a trick.",
    "Why didn't you start the engine?",
    "By the start of 1987 the mill had closed, and the town--once busy--was very quiet.",
    "He had hardly finished writing the letter when a knock at the door made him look up, and"
    " there, wet to the skin, stood the cousin whom the whole family had long given up for lost.",
)
