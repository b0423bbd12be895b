"""A panel as text, as HTML and as a picture. It knows no method."""
