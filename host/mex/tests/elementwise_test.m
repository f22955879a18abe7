% Compares gpuArray's operators and elementwise functions with Octave's own.

%!shared values, types
%! values = [-Inf, -700, -88.9, -3, -2.5, -1, -0.3, -1e-20, -0, 0, 1e-20, 0.1, 0.3, 0.5, 1, 2, ...
%!           2.5, 7, 88.9, 710, 1e30, Inf, NaN];
%! types = {@single, @double};

%!test
%! for type = types
%!   x = type{1} (values);
%!   for f = {@uplus, @uminus, @abs, @sign, @floor, @ceil, @round, @fix, @isnan, @isinf, ...
%!            @isfinite, @real, @conj, @single, @double, @deg2rad, @rad2deg, @full}
%!     agree (f{1}, {x});
%!     agree (f{1}, {x(17)});
%!   end
%!   for f = {@exp, @expm1, @sin, @cos, @tan, @atan, @sinh, @cosh, @tanh, @erf}
%!     agree (f{1}, {x}, 4);
%!   end
%!   for f = {@sqrt, @log, @log2, @log10}
%!     agree (f{1}, {x(! (x < 0))}, 2);
%!   end
%!   agree (@log1p, {x(! (x < -1))}, 2);
%!   agree (@asin, {x(! (abs (x) > 1))}, 4);
%!   agree (@acos, {x(! (abs (x) > 1))}, 4);
%!   agree (@not, {x(1:end-1)});
%!   agree (@logical, {x(1:end-1)});
%! end

%!test
%! for f = {@uplus, @uminus, @abs, @sign, @floor, @sqrt, @not, @isnan, @logical, @single, @double}
%!   agree (f{1}, {[true, false]});
%! end

% A column against a row gives every pair of values, in every pair of classes.
%!test
%! for left = types
%!   for right = types
%!     [x, y] = deal (left{1} (values'), right{1} (values));
%!     for f = {@plus, @minus, @times, @rdivide, @ldivide, @lt, @le, @gt, @ge, @eq, @ne, @min, @max}
%!       agree (f{1}, {x, y});
%!       agree (f{1}, {x, y(12)});
%!     end
%!     [x, y] = deal (x + zeros (size (y)), y + zeros (size (x)));
%!     agree (@mod, {x, y});
%!     agree (@rem, {x, y});
%!     agree (@atan2, {x, y}, 4);
%!     agree (@hypot, {x, y}, 4);
%!     agree (@power, {abs(x), y}, 4);
%!     [x, y] = deal (x(1:end-1, 1:end-1), y(1:end-1, 1:end-1));
%!     for f = {@and, @or, @xor}
%!       agree (f{1}, {x, y});
%!     end
%!   end
%! end

%!test
%! for f = {@plus, @minus, @times, @rdivide, @power, @lt, @eq, @and, @or, @xor, @min, @max}
%!   agree (f{1}, {[true; false], [true, false]});
%!   agree (f{1}, {[true; false], single([2, 0])});
%!   agree (f{1}, {[3; 0], true});
%! end

%!test
%! for exponent = [-2, -1, 0, 1, 2, 3, 4]
%!   agree (@power, {values, exponent}, 2);
%!   agree (@power, {single(values), exponent}, 2);
%! end
%! agree (@power, {[-2, -1; 3, -4], [3, 2; 0.5, -1]}, 2);
%! agree (@mpower, {3, 2});
%! agree (@mrdivide, {values, 3});
%! agree (@mldivide, {3, values});
%! agree (@mtimes, {3, values});
%! agree (@merge, {[true, false], [1, NaN], [NaN, 4]});
%! assert ({merge(true, 1, gpuArray (1:3)), merge(gpuArray (false), "yes", "no")}, {1, "no"});

%!test
%! agree (@plus, {rand(2, 1, 3), rand(1, 4)});
%! agree (@plus, {rand(1, 1, 1, 2), rand(3, 2)});
%! agree (@plus, {zeros(0, 3), ones(1, 3)});
%! agree (@times, {[], single(2)});
%! agree (@sqrt, {zeros(3, 0)});
%! agree (@plus, {1:3, (1:2)'});
%! G = gpuArray ([1, 2, 3]);
%! raises ("Octave:nonconformant-args", "G + [1, 2]", "G == gpuArray ([])", "max (G, [1, 2])");

%!test
%! G = gpuArray ([1, 2]);
%! H = G;
%! H += 2;
%! H .*= G;
%! H++;
%! A = [1, 1];
%! A -= G;
%! assert (nthargout (1:3, @gather, G, H, A), {[1, 2], [4, 9], [0, -1]});

% A result that would be complex is an error at the call, whatever led to it.
%!test
%! G = gpuArray ([4, -1, -2]);
%! Z = gpuArray ([1, -0]);
%! raises ("warpkit:complex", "sqrt (G)", "log (G)", "log2 (G)", "log10 (G)", "log1p (G)",
%!         "G .^ 0.5", "(-8) .^ (G / 3)", "asin (G)", "acos (G)", "sqrt (gpuArray (-1))",
%!         "sqrt (G .^ 3)", "sqrt (abs (G) - 2)", "sqrt (G .* (G + 1.5))", "sqrt (abs (G) / -1)",
%!         "sqrt (1 ./ sqrt (Z))", "sqrt (sqrt (Z) .^ -1)", "sqrt (max (G, NaN))",
%!         "sqrt (min (abs (G), -1))", "log (log (abs (G) / 2))");
%! H = abs (G) + 0;
%! sqrt (H);
%! H(2) = -1;
%! raises ("warpkit:complex", "sqrt (H)");

%!test
%! G = gpuArray ([1, NaN]);
%! raises ("warpkit:invalidArgument", "! G", "G & 1", "logical (G)", "if (G) end", "G(1) | NaN");

%!test
%! for A = {1, 0, [1, 2], [1, 0], [], true(2), [true; false]}
%!   truth = [false, false];
%!   if (A{1}) truth(1) = true; end
%!   if (gpuArray (A{1})) truth(2) = true; end
%!   assert (truth(2), truth(1));
%! end
%! switch (gpuArray (2))
%!   case 1
%!     error ("1 matched");
%!   case {3, 2}
%!   otherwise
%!     error ("nothing matched");
%! end
%! x = gpuArray (1);
%! while (x < 100 && x > 0)
%!   x = x * 3;
%! end
%! assert (gather (x), 243);
