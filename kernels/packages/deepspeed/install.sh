# shellcheck shell=bash
wheels deepspeed==0.20.4 hjson==3.1.0 py-cpuinfo==9.0.0 tqdm==4.70.2 ninja==1.13.2 \
  pydantic==2.14.4 pydantic_core==2.50.5 annotated-types==0.9.0 typing-inspection==0.4.5
