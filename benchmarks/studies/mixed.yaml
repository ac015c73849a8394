# The usual mistake: COVID-19 from one collection, and normals from two others.
data: DATA/cohen
set:
  - +data.sources.kermany.path=DATA/kermany
  - +data.sources.nih.path=DATA/nih
  - ~phases.0.classes
  - +phases.0.classes={normal:[normal],covid-19:[covid-19]}
  - +phases.0.cap={main:{normal:0},kermany:{normal:250},nih:{normal:250}}
