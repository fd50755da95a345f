"""What moved a prediction: step by step, by Shapley values, and the checks on both."""
